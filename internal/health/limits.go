package health

import (
	"errors"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Limits holds the values from which readings are a fault.
type Limits struct {
	// BootGrace is the time after a boot in which a fabric or a link that is not set up yet is no fault.
	BootGrace time.Duration `mapstructure:"boot_grace"`
	// FabricNotReadyFor is how long a fabric that is not ready is degraded, before it is failed.
	FabricNotReadyFor time.Duration `mapstructure:"fabric_not_ready_for"`
	// NVLinkErrors is per second and GPU.
	NVLinkErrors       float64 `mapstructure:"nvlink_errors"`
	NVLinkBitErrorRate float64 `mapstructure:"nvlink_bit_error_rate"`
	// PCIeReplays is per minute, lane and GT/s.
	PCIeReplays float64 `mapstructure:"pcie_replays"`
	// MemoryTemperature is in Celsius, for a GPU that reports no such limit in degrees.
	MemoryTemperature float64 `mapstructure:"memory_temperature"`
	// ThermalSlowdownClock is a share of the maximum clock, and ThermalSlowdownFor is how long heat may keep the clock below it.
	ThermalSlowdownClock float64       `mapstructure:"thermal_slowdown_clock"`
	ThermalSlowdownFor   time.Duration `mapstructure:"thermal_slowdown_for"`
	// PortLinkDowns and PortSymbolErrors are per hour, and PortRecoveries is per minute.
	PortLinkDowns    int     `mapstructure:"port_link_downs"`
	PortSymbolErrors float64 `mapstructure:"port_symbol_errors"`
	PortRecoveries   float64 `mapstructure:"port_recoveries"`
	// PortQuietFor is how long a port stays degraded after its last link errors.
	PortQuietFor time.Duration `mapstructure:"port_quiet_for"`

	// RecurringFailures hardware failures within RecurringWithin make a GPU recurring. 0 turns that off.
	RecurringFailures int           `mapstructure:"recurring_failures"`
	RecurringWithin   time.Duration `mapstructure:"recurring_within"`
	// RecurringGap is how long a GPU that was not reset must work, before its next failure counts as another one.
	RecurringGap time.Duration `mapstructure:"recurring_gap"`
}

var defaultLimits = Limits{
	BootGrace:            5 * time.Minute,
	FabricNotReadyFor:    5 * time.Minute,
	NVLinkErrors:         100,
	NVLinkBitErrorRate:   1e-12,
	PCIeReplays:          0.06,
	MemoryTemperature:    95,
	ThermalSlowdownClock: 0.75,
	ThermalSlowdownFor:   5 * time.Minute,
	PortLinkDowns:        3,
	PortSymbolErrors:     120,
	PortRecoveries:       5,
	PortQuietFor:         10 * time.Minute,
	RecurringFailures:    3,
	RecurringWithin:      7 * 24 * time.Hour,
	RecurringGap:         10 * time.Minute,
}

// Validate implements the Collector's configuration check.
func (l *Limits) Validate() error {
	return errors.Join(
		validate.OptionalDuration("boot_grace", l.BootGrace),
		validate.OptionalDuration("fabric_not_ready_for", l.FabricNotReadyFor),
		validate.Range("nvlink_errors", l.NVLinkErrors, 0, 1e12),
		validate.Range("nvlink_bit_error_rate", l.NVLinkBitErrorRate, 0, 1),
		validate.Range("pcie_replays", l.PCIeReplays, 0, 1e12),
		validate.Range("memory_temperature", l.MemoryTemperature, 30, 200),
		validate.Range("thermal_slowdown_clock", l.ThermalSlowdownClock, 0, 1),
		validate.OptionalDuration("thermal_slowdown_for", l.ThermalSlowdownFor),
		validate.Range("port_link_downs", l.PortLinkDowns, 1, 1000),
		validate.Range("port_symbol_errors", l.PortSymbolErrors, 0, 1e12),
		validate.Range("port_recoveries", l.PortRecoveries, 0, 1e12),
		validate.Duration("port_quiet_for", l.PortQuietFor),
		validate.Range("recurring_failures", l.RecurringFailures, 0, maxFailures),
		validate.Duration("recurring_within", l.RecurringWithin),
		validate.OptionalDuration("recurring_gap", l.RecurringGap),
	)
}
