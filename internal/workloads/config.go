// Package workloads works out whose work is on each GPU: its processes, and the
// containers that Kubernetes has given it to.
package workloads

import "github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"

// Config is the workloads section of the configuration.
type Config struct {
	// MaxProcesses bounds the series of processes on the host's GPUs. With 0 the driver is not asked.
	MaxProcesses int           `mapstructure:"max_processes"`
	Kubelet      KubeletConfig `mapstructure:"kubelet"`
}

// KubeletConfig says where the kubelet's pod-resources service is.
type KubeletConfig struct {
	Enabled bool `mapstructure:"enabled"`
	// Socket replaces the usual one, which is under the root path and may be absent.
	Socket string `mapstructure:"socket"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{MaxProcesses: 256, Kubelet: KubeletConfig{Enabled: true}} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error { return validate.Range("max_processes", c.MaxProcesses, 0, 100_000) }
