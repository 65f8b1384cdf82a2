package cpu

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Config is the cpu section of backends.
type Config struct {
	// Self reports the collector's own process.
	Self bool `mapstructure:"self"`
	// Processes selects other processes to report.
	Processes []host.Selector `mapstructure:"processes"`
	// MaxProcesses limits the number of selected processes, and so the number of series.
	MaxProcesses int `mapstructure:"max_processes"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{Self: true, MaxProcesses: 100} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error { return validate.Range("max_processes", c.MaxProcesses, 1, 100_000) }
