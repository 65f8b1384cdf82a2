package health

import (
	"errors"
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Config is the health section of the configuration, without recovery.
type Config struct {
	Weights    Weights
	Steps      StepTables
	Thresholds Thresholds
	// SilentAfter is how long an unresponsive device stays degraded before it is failed.
	SilentAfter time.Duration
	// ErrorClasses overrides the classes of some error codes.
	ErrorClasses errorclass.Overrides
	Baselines    Baselines
	Limits       Limits
}

// Baselines configures the detection of anomalies.
type Baselines struct {
	Enabled bool `mapstructure:"enabled"`
	// Samples is how many reads at one load make a baseline.
	Samples int `mapstructure:"samples"`
	// Score and Temperature are the largest changes that are not anomalies.
	Score       float64 `mapstructure:"score"`
	Temperature float64 `mapstructure:"temperature"`
	// Settle is how long a GPU takes to reach its temperature at a new load.
	Settle time.Duration `mapstructure:"settle"`
	// StallAfter is how long full utilization at idle power must last before a stall is suspected.
	StallAfter time.Duration `mapstructure:"stall_after"`
}

// Validate implements the Collector's configuration check.
func (b *Baselines) Validate() error {
	return errors.Join(
		validate.Range("samples", b.Samples, 2, 1000),
		validate.Range("score", b.Score, 0.01, 1),
		validate.Range("temperature", b.Temperature, 1, 100),
		validate.Duration("settle", b.Settle),
		validate.Duration("stall_after", b.StallAfter),
	)
}

// Weights holds each GPU backend's weights.
type Weights struct {
	CUDA FactorWeights `mapstructure:"cuda"`
	DRM  FactorWeights `mapstructure:"drm"`
}

// FactorWeights are relative: they need not add up to 1.
type FactorWeights struct {
	Temperature float64 `mapstructure:"temperature"`
	Throttling  float64 `mapstructure:"throttling"`
	Utilization float64 `mapstructure:"utilization"`
	Memory      float64 `mapstructure:"memory"`
	Power       float64 `mapstructure:"power"`
	Errors      float64 `mapstructure:"errors"`
}

// StepTables turns each factor's measure into its value.
type StepTables struct {
	// Temperature is in degrees Celsius.
	Temperature Steps `mapstructure:"temperature"`
	// Throttling is 1 under thermal slowdown, hardware slowdown or a power brake, and 0 otherwise.
	Throttling Steps `mapstructure:"throttling"`
	// Errors is 0 if the last 10 minutes had no errors, 1 if they had only corrected errors, and 2 otherwise.
	Errors Steps `mapstructure:"errors"`
	// ThermalPressure and Restarts are used by the Metal backend. Restarts counts the GPU restarts in the last 10 minutes.
	ThermalPressure Steps `mapstructure:"thermal_pressure"`
	Restarts        Steps `mapstructure:"restarts"`
	// Utilization, Memory, Power, CPUUtilization and CPUMemory are in percent.
	Utilization    Steps `mapstructure:"utilization"`
	Memory         Steps `mapstructure:"memory"`
	Power          Steps `mapstructure:"power"`
	CPUUtilization Steps `mapstructure:"cpu_utilization"`
	CPUMemory      Steps `mapstructure:"cpu_memory"`
	Threads        Steps `mapstructure:"threads"`
}

// Thresholds are the scores at which the statuses begin.
type Thresholds struct {
	// Healthy is exclusive, and the others inclusive.
	Healthy  float64 `mapstructure:"healthy"`
	Warning  float64 `mapstructure:"warning"`
	Critical float64 `mapstructure:"critical"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	from := func(bound, value float64) Step { return Step{From: &bound, Value: &value} }
	above := func(bound, value float64) Step { return Step{Above: &bound, Value: &value} }
	return Config{
		Weights: Weights{
			CUDA: FactorWeights{Temperature: 0.3, Throttling: 0.3, Utilization: 0.2, Memory: 0.1, Power: 0.1},
			DRM:  FactorWeights{Temperature: 0.3, Errors: 0.3, Utilization: 0.2, Throttling: 0.1, Memory: 0.1},
		},
		Steps: StepTables{
			Temperature:     Steps{from(70, 0.9), from(75, 0.7), from(80, 0.5), from(85, 0.3), from(90, 0.1)},
			Throttling:      Steps{from(1, 0.5)},
			Errors:          Steps{from(1, 0.7), from(2, 0.1)},
			ThermalPressure: Steps{from(1, 0.75), from(3, 0.45)},
			Restarts:        Steps{from(1, 0.9), from(2, 0.8), from(3, 0.7)},
			Utilization:     Steps{from(90, 0.9), from(95, 0.8)},
			Memory:          Steps{from(80, 0.9), from(90, 0.7), from(95, 0.5)},
			Power:           Steps{from(80, 0.9), from(90, 0.8), from(95, 0.7)},
			CPUUtilization:  Steps{above(60, 0.9), above(80, 0.8)},
			CPUMemory:       Steps{above(60, 0.9), above(80, 0.8)},
			Threads:         Steps{above(100, 0.9)},
		},
		Thresholds:  Thresholds{Healthy: 0.9, Warning: 0.7, Critical: 0.5},
		Limits:      defaultLimits,
		SilentAfter: 30 * time.Second,
		Baselines:   Baselines{Enabled: true, Samples: 10, Score: 0.2, Temperature: 15, Settle: 5 * time.Minute, StallAfter: 5 * time.Minute},
	}
}

// Validate implements the Collector's configuration check.
func (w *FactorWeights) Validate() error {
	if *w == (FactorWeights{}) {
		return errors.New("every weight is 0: give at least one factor a weight above 0")
	}
	return errors.Join(
		validate.Range("temperature", w.Temperature, 0, 100),
		validate.Range("throttling", w.Throttling, 0, 100),
		validate.Range("utilization", w.Utilization, 0, 100),
		validate.Range("memory", w.Memory, 0, 100),
		validate.Range("power", w.Power, 0, 100),
		validate.Range("errors", w.Errors, 0, 100),
	)
}

// Validate implements the Collector's configuration check.
func (t *Thresholds) Validate() error {
	if t.Critical >= 0 && t.Critical <= t.Warning && t.Warning <= t.Healthy && t.Healthy <= 1 {
		return nil
	}
	return fmt.Errorf("critical is %v, warning %v and healthy %v: give scores from 0 to 1, with critical <= warning <= healthy",
		t.Critical, t.Warning, t.Healthy)
}
