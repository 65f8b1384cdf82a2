package node

import (
	"time"

	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/recovery"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// HealthConfig is the health section of the configuration. It holds the rules of
// package health, which runs nothing, and recovery, which runs commands.
type HealthConfig struct {
	Weights      health.Weights       `mapstructure:"weights"`
	Steps        health.StepTables    `mapstructure:"steps"`
	Thresholds   health.Thresholds    `mapstructure:"thresholds"`
	SilentAfter  time.Duration        `mapstructure:"silent_after"`
	ErrorClasses errorclass.Overrides `mapstructure:"error_classes"`
	Baselines    health.Baselines     `mapstructure:"baselines"`
	Limits       health.Limits        `mapstructure:"limits"`
	// Recovery is off unless it is given.
	Recovery configoptional.Optional[recovery.Config] `mapstructure:"recovery"`
}

// DefaultHealthConfig returns the defaults.
func DefaultHealthConfig() HealthConfig {
	rules := health.DefaultConfig()
	return HealthConfig{
		Weights: rules.Weights, Steps: rules.Steps, Thresholds: rules.Thresholds, SilentAfter: rules.SilentAfter, Baselines: rules.Baselines,
		Limits: rules.Limits, Recovery: configoptional.Default(recovery.DefaultConfig()),
	}
}

// Validate implements the Collector's configuration check.
func (c *HealthConfig) Validate() error { return validate.Duration("silent_after", c.SilentAfter) }

// Rules returns the part that package health uses.
func (c *HealthConfig) Rules() health.Config {
	return health.Config{
		Weights: c.Weights, Steps: c.Steps, Thresholds: c.Thresholds, SilentAfter: c.SilentAfter, ErrorClasses: c.ErrorClasses, Baselines: c.Baselines,
		Limits: c.Limits,
	}
}
