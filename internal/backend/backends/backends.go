// Package backends is the list of backends, and the backends section of the configuration.
package backends

import (
	"fmt"
	"strings"

	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cpu"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/drm"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/metal"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/nvswitch"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/rdma"
)

// Config lists the backends to run, each with its settings.
type Config struct {
	CUDA   configoptional.Optional[cuda.Config]   `mapstructure:"cuda"`
	DRM    configoptional.Optional[drm.Config]    `mapstructure:"drm"`
	Metal  configoptional.Optional[metal.Config]  `mapstructure:"metal"`
	OpenCL configoptional.Optional[opencl.Config] `mapstructure:"opencl"`
	RDMA   configoptional.Optional[rdma.Config]   `mapstructure:"rdma"`
	CPU    configoptional.Optional[cpu.Config]    `mapstructure:"cpu"`

	// prevent unkeyed literal initialization
	_ struct{}
}

// list returns every backend, in the order in which their devices are reported.
func (c *Config) list() []entry {
	return []entry{
		newEntry(&cuda.Description, runByDefault, &c.CUDA, cuda.DefaultConfig(), cuda.New),
		newEntry(&drm.Description, runByDefault, &c.DRM, drm.DefaultConfig(), drm.New),
		newEntry(&metal.Description, runByDefault, &c.Metal, metal.DefaultConfig(), metal.New),
		// OpenCL loads every vendor's compiler.
		newEntry(&opencl.Description, runIfNamed, &c.OpenCL, opencl.DefaultConfig(), opencl.New),
		newEntry(&rdma.Description, runByDefault, &c.RDMA, rdma.DefaultConfig(), rdma.New),
		newEntry(&cpu.Description, runByDefault, &c.CPU, cpu.DefaultConfig(), cpu.New),
	}
}

type whenToRun uint8

const (
	runByDefault whenToRun = iota
	runIfNamed
)

// entry joins a backend to its section of a [Config].
type entry struct {
	description *backend.Description
	when        whenToRun
	// setDefaults gives the section the values that it has if the configuration names it.
	setDefaults func()
	// enable turns the section on, with those values.
	enable func()
	// create returns nil if the section is off.
	create func(backend.Settings) backend.Backend
}

func newEntry[C any, B backend.Backend](description *backend.Description, when whenToRun, section *configoptional.Optional[C], defaults C, create func(C, backend.Settings) B) entry {
	return entry{
		description: description,
		when:        when,
		setDefaults: func() { *section = configoptional.Default(defaults) },
		enable:      func() { *section = configoptional.Some(defaults) },
		create: func(settings backend.Settings) backend.Backend {
			if !section.HasValue() {
				return nil
			}
			return create(*section.Get(), settings)
		},
	}
}

// Named returns a configuration that runs some backends with their defaults.
func Named(names []string) (*Config, error) {
	c := &Config{}
	for _, name := range names {
		e, err := c.find(strings.ToLower(strings.TrimSpace(name)))
		if err != nil {
			return nil, err
		}
		e.enable()
	}
	return c, nil
}

func (c *Config) find(name string) (entry, error) {
	for _, e := range c.list() {
		if e.description.Name.String() == name {
			return e, nil
		}
	}
	return entry{}, fmt.Errorf("there is no backend %q: give %s", name, Choices())
}

// Unmarshal gives each backend that is named its defaults.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	*c = Config{}
	for name := range conf.ToStringMap() {
		e, err := c.find(name)
		if err != nil {
			return err
		}
		e.setDefaults()
	}
	return conf.Unmarshal(c)
}

// Create returns the configured backends. A nil Config has those that run by default.
func (c *Config) Create(settings backend.Settings) []backend.Instance {
	if c == nil {
		c = &Config{}
		for _, e := range c.list() {
			if e.when == runByDefault {
				e.enable()
			}
		}
	}
	var instances []backend.Instance
	for _, e := range c.list() {
		if b := e.create(settings); b != nil {
			instances = append(instances, backend.Instance{Description: e.description, Backend: b})
		}
	}
	if c.CUDA.HasValue() {
		// NVIDIA GPUs cannot work without their switches.
		instances = append(instances, backend.Instance{Description: &nvswitch.Description, Backend: nvswitch.New(settings)})
	}
	return instances
}

// Choices lists the backends' names for people, as in "cuda (NVIDIA), drm (AMD and Intel), metal".
func Choices() string {
	var names []string
	for _, e := range new(Config).list() {
		name := e.description.Name.String()
		if len(e.description.Vendors) > 0 {
			name += " (" + strings.Join(e.description.Vendors, " and ") + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

// Describe returns a backend's description. It returns nil for the kernel log and the kubelet, which read no devices.
func Describe(name device.Backend) *backend.Description {
	if name == nvswitch.Description.Name {
		return &nvswitch.Description
	}
	e, _ := new(Config).find(name.String())
	return e.description
}
