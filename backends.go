package devicehealthreceiver

import (
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cpu"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

// Backends names the backends to run, each with its settings.
type Backends struct {
	CUDA configoptional.Optional[cuda.Config] `mapstructure:"cuda"`
	CPU  configoptional.Optional[cpu.Config]  `mapstructure:"cpu"`

	// prevent unkeyed literal initialization
	_ struct{}
}

// Unmarshal gives each backend that is named its defaults.
func (b *Backends) Unmarshal(conf *confmap.Conf) error {
	*b = Backends{CUDA: configoptional.Default(cuda.DefaultConfig()), CPU: configoptional.Default(cpu.DefaultConfig())}
	return conf.Unmarshal(b)
}

// addTo adds the named backends to a monitor or, if there is no list, all that can find their own devices.
func (b *Backends) addTo(m *monitor.Monitor, settings backend.Settings) {
	if settings.Named = b != nil; !settings.Named {
		b = &Backends{CUDA: configoptional.Some(cuda.DefaultConfig()), CPU: configoptional.Some(cpu.DefaultConfig())}
	}
	if config := b.CUDA.Get(); config != nil {
		m.Add(device.BackendCUDA, cuda.New(*config, settings))
	}
	if config := b.CPU.Get(); config != nil {
		m.Add(device.BackendCPU, cpu.New(*config, settings))
	}
}
