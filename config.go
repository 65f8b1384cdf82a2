package devicehealthreceiver

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/scraper/scraperhelper"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/api"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/node"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/nodecondition"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/workloads"
)

// Backends lists the backends to run, each with its settings.
type Backends = backends.Config

// Config is the receiver's configuration, which docs/configuration.md describes.
type Config struct {
	// ControllerConfig's Timeout is how long a device may take to answer a call.
	scraperhelper.ControllerConfig `mapstructure:",squash"`
	metadata.MetricsBuilderConfig  `mapstructure:",squash"`

	// HostName replaces the operating system's name for the host.
	HostName string `mapstructure:"host_name"`
	// RootPath is where the host's /proc and /sys are.
	RootPath string `mapstructure:"root_path"`
	// Backends lists exactly the backends to run. If it is nil, the default backends run.
	Backends *Backends `mapstructure:"backends"`
	// Devices selects which devices are reported.
	Devices inventory.FilterConfig `mapstructure:"devices"`
	// Workloads configures the reporting of processes and pods on each GPU.
	Workloads workloads.Config      `mapstructure:"workloads"`
	Health    node.HealthConfig     `mapstructure:"health"`
	Events    metadata.EventsConfig `mapstructure:"events"`
	// LogEvents writes events to the collector's own log even if there is a logs pipeline.
	LogEvents bool              `mapstructure:"log_events"`
	Watchdog  supervisor.Config `mapstructure:"watchdog"`
	// KernelLog is on by default.
	KernelLog configoptional.Optional[kernellog.Config] `mapstructure:"kernel_log"`
	// API is off unless it is given.
	API configoptional.Optional[api.Config] `mapstructure:"api"`
	// NodeCondition is off unless it is given.
	NodeCondition configoptional.Optional[nodecondition.Config] `mapstructure:"node_condition"`
	// Storage names the extension that keeps state and undelivered events across restarts.
	Storage *component.ID `mapstructure:"storage"`

	// prevent unkeyed literal initialization
	_ struct{}
}

func createDefaultConfig() component.Config {
	controller := scraperhelper.NewDefaultControllerConfig()
	controller.CollectionInterval = 10 * time.Second
	controller.Timeout = 5 * time.Second
	return &Config{
		ControllerConfig:     controller,
		MetricsBuilderConfig: metadata.NewDefaultMetricsBuilderConfig(),
		RootPath:             "/",
		Workloads:            workloads.DefaultConfig(),
		Health:               node.DefaultHealthConfig(),
		KernelLog:            configoptional.Some(kernellog.Config{}),
		Events:               metadata.DefaultEventsConfig(),
		Watchdog:             supervisor.DefaultConfig(),
		API:                  configoptional.Default(api.DefaultConfig()),
		NodeCondition:        configoptional.Default(nodecondition.DefaultConfig()),
	}
}

// Validate checks the top-level keys. The Collector validates each section separately.
func (c *Config) Validate() error {
	problems := []error{
		validate.Duration("collection_interval", c.CollectionInterval),
		validate.Duration("timeout", c.Timeout),
		validate.OptionalDuration("initial_delay", c.InitialDelay),
	}
	for i := range c.Watchdog.Targets {
		if target := &c.Watchdog.Targets[i]; target.NeedsAPI() && !c.API.HasValue() {
			problems = append(problems, fmt.Errorf("target %q gets its heartbeats through the API, which is off: add api", target.ID))
		}
	}
	if c.RootPath != "/" && (!host.Root(c.RootPath).HasProc() || !filepath.IsAbs(c.RootPath)) {
		problems = append(problems, fmt.Errorf("root_path is %q: give the absolute path of a directory that holds the host's proc and sys", c.RootPath))
	}
	return errors.Join(problems...)
}

func (c *Config) wantsLinks() bool {
	m := &c.Metrics
	return m.DeviceHealthNvlinkLinkUp.Enabled || m.DeviceHealthNvlinkLinkIo.Enabled || m.DeviceHealthNvlinkLinkErrors.Enabled
}
