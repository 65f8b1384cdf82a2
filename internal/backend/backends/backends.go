// Package backends is the list of backends, and the backends section of the configuration.
package backends

import (
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cpu"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/drm"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/metal"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

// Config names the backends to run, each with its settings.
type Config struct {
	CUDA   configoptional.Optional[cuda.Config]   `mapstructure:"cuda"`
	DRM    configoptional.Optional[drm.Config]    `mapstructure:"drm"`
	Metal  configoptional.Optional[metal.Config]  `mapstructure:"metal"`
	OpenCL configoptional.Optional[opencl.Config] `mapstructure:"opencl"`
	CPU    configoptional.Optional[cpu.Config]    `mapstructure:"cpu"`

	// prevent unkeyed literal initialization
	_ struct{}
}

var names = []string{"cuda", "drm", "metal", "opencl", "cpu"}

// Unmarshal gives each backend that is named its defaults.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	*c = Config{
		CUDA: configoptional.Default(cuda.DefaultConfig()), DRM: configoptional.Default(drm.DefaultConfig()),
		Metal: configoptional.Default(metal.DefaultConfig()), OpenCL: configoptional.Default(opencl.DefaultConfig()),
		CPU: configoptional.Default(cpu.DefaultConfig()),
	}
	for name := range conf.ToStringMap() {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no backend %q: give cuda (NVIDIA), drm (AMD and Intel), metal, opencl or cpu", name)
		}
	}
	return conf.Unmarshal(c)
}

// Automatic is the backends that are silent on a host that has no use for them.
// OpenCL is not one: it loads every vendor's compiler.
func Automatic() *Config {
	return &Config{
		CUDA: configoptional.Some(cuda.DefaultConfig()), DRM: configoptional.Some(drm.DefaultConfig()),
		Metal: configoptional.Some(metal.DefaultConfig()), CPU: configoptional.Some(cpu.DefaultConfig()),
	}
}

// AddTo adds the named backends to a monitor or, if there is no list, the automatic ones.
func (c *Config) AddTo(m *monitor.Monitor, settings backend.Settings) {
	if c == nil {
		c = Automatic()
	}
	settings.Wanted = m.Wants
	add(m, device.BackendCUDA, c.CUDA, cuda.New, settings)
	add(m, device.BackendDRM, c.DRM, drm.New, settings)
	add(m, device.BackendMetal, c.Metal, metal.New, settings)
	add(m, device.BackendOpenCL, c.OpenCL, opencl.New, settings)
	add(m, device.BackendCPU, c.CPU, cpu.New, settings)
}

func add[C any, B backend.Backend](m *monitor.Monitor, name device.Backend, config configoptional.Optional[C], create func(C, backend.Settings) B, settings backend.Settings) {
	if config.HasValue() {
		m.Add(name, create(*config.Get(), settings))
	}
}
