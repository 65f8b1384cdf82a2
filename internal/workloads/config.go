// Package workloads finds out whose work is on each GPU: its processes, and the
// containers and Slurm jobs that it is allocated to.
package workloads

import "github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"

// Config is the workloads section of the configuration.
type Config struct {
	// MaxProcesses limits the GPU processes that are reported. With 0, the driver is not asked for them.
	MaxProcesses int           `mapstructure:"max_processes"`
	Kubelet      KubeletConfig `mapstructure:"kubelet"`
}

// KubeletConfig locates the kubelet's pod-resources service.
type KubeletConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// Socket replaces the default socket, which is under the root path and need not exist.
	Socket string `mapstructure:"socket"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{MaxProcesses: 256, Kubelet: KubeletConfig{Enabled: true}} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error { return validate.Range("max_processes", c.MaxProcesses, 0, 100_000) }
