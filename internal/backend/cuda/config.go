package cuda

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Config is the cuda section of backends.
type Config struct {
	// ExpectedCount is how many GPUs the host should have. Each missing one is reported as failed.
	ExpectedCount int `mapstructure:"expected_count"`
	// InitTimeout is the deadline for initializing NVML, which is slow without persistence mode.
	InitTimeout time.Duration `mapstructure:"init_timeout"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{InitTimeout: time.Minute} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error {
	return errors.Join(
		validate.Range("expected_count", c.ExpectedCount, 0, 1024),
		validate.Duration("init_timeout", c.InitTimeout),
	)
}
