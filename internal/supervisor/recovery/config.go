package recovery

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Config is the recovery section of health.
type Config struct {
	// Hard resets one device, and Full reloads the driver. Each gets the device's id as its last argument.
	Hard command.Line `mapstructure:"hard"`
	Full command.Line `mapstructure:"full"`
	// Timeout applies to a command, and again to reading the device afterwards.
	Timeout time.Duration `mapstructure:"timeout"`
	// Delay is the wait before the first attempt. It doubles with each attempt.
	Delay time.Duration `mapstructure:"delay"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{Timeout: 5 * time.Minute, Delay: 10 * time.Second} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	return errors.Join(command.CheckGate(), validate.Duration("timeout", c.Timeout), validate.Duration("delay", c.Delay))
}
