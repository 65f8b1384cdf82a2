package devicehealthreceiver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/scraper/scraperhelper"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// Config is the receiver's configuration, which docs/configuration.md describes.
type Config struct {
	// ControllerConfig's Timeout is the deadline for reading one device.
	scraperhelper.ControllerConfig `mapstructure:",squash"`
	metadata.MetricsBuilderConfig  `mapstructure:",squash"`

	// HostName replaces the operating system's name for the host.
	HostName string `mapstructure:"host_name"`
	// RootPath is where the host's /proc and /sys are.
	RootPath string `mapstructure:"root_path"`
	// Backends is exactly the backends to run. If nil, they are those that the host has.
	Backends *Backends             `mapstructure:"backends"`
	Health   health.Config         `mapstructure:"health"`
	Events   metadata.EventsConfig `mapstructure:"events"`

	// prevent unkeyed literal initialization
	_ struct{}
}

func createDefaultConfig() component.Config {
	controller := scraperhelper.NewDefaultControllerConfig()
	controller.CollectionInterval, controller.Timeout = 10*time.Second, 5*time.Second
	return &Config{
		ControllerConfig:     controller,
		MetricsBuilderConfig: metadata.NewDefaultMetricsBuilderConfig(),
		RootPath:             "/",
		Health:               health.DefaultConfig(),
		Events:               metadata.DefaultEventsConfig(),
	}
}

// Validate checks the top-level keys. The Collector has each section check itself.
func (c *Config) Validate() error {
	problems := []error{
		check.Duration("collection_interval", c.CollectionInterval),
		check.Duration("timeout", c.Timeout),
	}
	if c.InitialDelay != 0 {
		problems = append(problems, check.Duration("initial_delay", c.InitialDelay))
	}
	if c.RootPath != "/" {
		if info, err := os.Stat(filepath.Join(c.RootPath, "proc")); err != nil || !info.IsDir() || !filepath.IsAbs(c.RootPath) {
			problems = append(problems, fmt.Errorf("root_path is %q: give the absolute path of a directory that holds the host's proc and sys", c.RootPath))
		}
	}
	return errors.Join(problems...)
}

func (c *Config) wantsLinks() bool {
	m := &c.Metrics
	return m.DeviceHealthNvlinkLinkUp.Enabled || m.DeviceHealthNvlinkLinkIo.Enabled || m.DeviceHealthNvlinkLinkErrors.Enabled
}
