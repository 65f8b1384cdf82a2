package opencl

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Config is the opencl section of backends.
type Config struct {
	// Interval is the time from the end of one probe to the start of the next.
	Interval time.Duration `mapstructure:"interval"`
	// InitTimeout is the deadline of a probe, which initializes every vendor's driver.
	InitTimeout time.Duration `mapstructure:"init_timeout"`
	// WakeDevices lets a probe start while a GPU is suspended.
	WakeDevices bool `mapstructure:"wake_devices"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{Interval: time.Minute, InitTimeout: 30 * time.Second} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	return errors.Join(validate.Duration("interval", c.Interval), validate.Duration("init_timeout", c.InitTimeout))
}
