package recovery

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/command"
)

// Config is the recovery section of health.
type Config struct {
	// Hard resets one device, and Full reloads the driver. Each gets the device's id as its last argument.
	Hard command.Line `mapstructure:"hard"`
	Full command.Line `mapstructure:"full"`
	// Timeout is for a command, and again for the device to be read afterwards.
	Timeout time.Duration `mapstructure:"timeout"`
	// Delay comes before the first attempt, and doubles.
	Delay time.Duration `mapstructure:"delay"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{Timeout: 5 * time.Minute, Delay: 10 * time.Second} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	return errors.Join(command.CheckGate(), check.Duration("timeout", c.Timeout), check.Duration("delay", c.Delay))
}
