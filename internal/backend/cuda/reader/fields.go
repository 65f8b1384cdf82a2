//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// field is a sensor that nvmlDeviceGetFieldValues can read. If a sensor has
// several fields, the first field that works is used.
type field struct {
	sensor device.Sensor
	id     uint32
	unit   unit
	// accepts, if not nil, makes any other value count as unsupported.
	accepts func(float64) bool
}

var gpuFields = []field{
	// Cards without this sensor return 0.
	{sensor: device.MemoryTemperature, id: nvml.FI_DEV_MEMORY_TEMP, unit: unscaled, accepts: isNotZero},
	{sensor: device.MarginOperatingLimit, id: nvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT, unit: unscaled},
	{sensor: device.MarginSlowdownLimit, id: nvml.FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, unit: unscaled},
	{sensor: device.MarginShutdownLimit, id: nvml.FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT, unit: unscaled},

	// The memory's limit is a margin on the GPUs that are known. A value that can only be a temperature is taken as one.
	{sensor: device.MemoryMarginOperatingLimit, id: nvml.FI_DEV_TEMPERATURE_MEM_MAX_TLIMIT, unit: unscaled, accepts: isMargin},
	{sensor: device.MemoryTemperatureOperatingLimit, id: nvml.FI_DEV_TEMPERATURE_MEM_MAX_TLIMIT, unit: unscaled, accepts: device.MemoryTemperatureOperatingLimit.Plausible},
	{sensor: device.PowerDraw, id: nvml.FI_DEV_POWER_AVERAGE, unit: milli},
	{sensor: device.PowerLimit, id: nvml.FI_DEV_POWER_CURRENT_LIMIT, unit: milli},
	{sensor: device.Energy, id: nvml.FI_DEV_TOTAL_ENERGY_CONSUMPTION, unit: milli},
	{sensor: device.PowerCapTime, id: nvml.FI_DEV_PERF_POLICY_POWER, unit: nano},
	{sensor: device.SyncBoostTime, id: nvml.FI_DEV_PERF_POLICY_SYNC_BOOST, unit: nano},
	{sensor: device.PCIeReplays, id: nvml.FI_DEV_PCIE_REPLAY_COUNTER, unit: unscaled},

	{sensor: device.CorrectedErrors, id: nvml.FI_DEV_ECC_SBE_VOL_TOTAL, unit: unscaled},
	{sensor: device.UncorrectedErrors, id: nvml.FI_DEV_ECC_DBE_VOL_TOTAL, unit: unscaled},
	{sensor: device.RowsRemappedCorrected, id: nvml.FI_DEV_REMAPPED_COR, unit: unscaled},
	{sensor: device.RowsRemappedUncorrected, id: nvml.FI_DEV_REMAPPED_UNC, unit: unscaled},
	{sensor: device.RowRemapPending, id: nvml.FI_DEV_REMAPPED_PENDING, unit: unscaled},
	{sensor: device.RowRemapFailed, id: nvml.FI_DEV_REMAPPED_FAILURE, unit: unscaled},
	{sensor: device.PagesRetiredCorrected, id: nvml.FI_DEV_RETIRED_SBE, unit: unscaled},
	{sensor: device.PagesRetiredUncorrected, id: nvml.FI_DEV_RETIRED_DBE, unit: unscaled},
	{sensor: device.PageRetirementPending, id: nvml.FI_DEV_RETIRED_PENDING, unit: unscaled},

	{sensor: device.RecoveryAction, id: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION, unit: unscaled},
	// Older drivers have only this flag. Its value 1 equals the number of the reset action.
	{sensor: device.RecoveryAction, id: nvml.FI_DEV_RESET_STATUS, unit: unscaled},
}

func isMargin(value float64) bool { return !device.MemoryTemperatureOperatingLimit.Plausible(value) }

func isNotZero(value float64) bool { return value != 0 }

// slowdownTimeFields chooses fields by driver version, because NVIDIA renumbered them and reused
// the old numbers for power smoothing. A wrong number returns a plausible but wrong value.
// The numbers come from each release's nvml.h.
func slowdownTimeFields(lib *library) []field {
	var first uint32
	switch {
	case lib.driverAtLeast(580, 82):
		first = nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN
	case lib.driverAtLeast(575, 0):
		first = 251
	default:
		return []field{{sensor: device.SoftwareThermalSlowdownTime, id: nvml.FI_DEV_PERF_POLICY_THERMAL, unit: nano}}
	}
	return []field{
		{sensor: device.SoftwareThermalSlowdownTime, id: first, unit: nano},
		{sensor: device.HardwareThermalSlowdownTime, id: first + 1, unit: nano},
		{sensor: device.PowerBrakeTime, id: first + 2, unit: nano},
	}
}
