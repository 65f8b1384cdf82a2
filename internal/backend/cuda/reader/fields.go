//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// field is a sensor that nvmlDeviceGetFieldValues can give. Of several for one
// sensor, the first that works is used.
type field struct {
	sensor            device.Sensor
	id                uint32
	unit              unit
	zeroIsUnsupported bool
}

var gpuFields = []field{
	// Cards with no such sensor answer 0.
	{sensor: device.MemoryTemperature, id: nvml.FI_DEV_MEMORY_TEMP, unit: plain, zeroIsUnsupported: true},
	{sensor: device.MarginOperatingLimit, id: nvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT, unit: plain},
	{sensor: device.MarginSlowdownLimit, id: nvml.FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT, unit: plain},
	{sensor: device.MarginShutdownLimit, id: nvml.FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT, unit: plain},

	{sensor: device.PowerDraw, id: nvml.FI_DEV_POWER_AVERAGE, unit: milli},
	{sensor: device.PowerLimit, id: nvml.FI_DEV_POWER_CURRENT_LIMIT, unit: milli},
	{sensor: device.Energy, id: nvml.FI_DEV_TOTAL_ENERGY_CONSUMPTION, unit: milli},
	{sensor: device.PowerCapTime, id: nvml.FI_DEV_PERF_POLICY_POWER, unit: nano},
	{sensor: device.SyncBoostTime, id: nvml.FI_DEV_PERF_POLICY_SYNC_BOOST, unit: nano},
	{sensor: device.PCIeReplays, id: nvml.FI_DEV_PCIE_REPLAY_COUNTER, unit: plain},

	{sensor: device.CorrectedErrors, id: nvml.FI_DEV_ECC_SBE_VOL_TOTAL, unit: plain},
	{sensor: device.UncorrectedErrors, id: nvml.FI_DEV_ECC_DBE_VOL_TOTAL, unit: plain},
	{sensor: device.RowsRemappedCorrected, id: nvml.FI_DEV_REMAPPED_COR, unit: plain},
	{sensor: device.RowsRemappedUncorrected, id: nvml.FI_DEV_REMAPPED_UNC, unit: plain},
	{sensor: device.RowRemapPending, id: nvml.FI_DEV_REMAPPED_PENDING, unit: plain},
	{sensor: device.RowRemapFailed, id: nvml.FI_DEV_REMAPPED_FAILURE, unit: plain},
	{sensor: device.PagesRetiredCorrected, id: nvml.FI_DEV_RETIRED_SBE, unit: plain},
	{sensor: device.PagesRetiredUncorrected, id: nvml.FI_DEV_RETIRED_DBE, unit: plain},
	{sensor: device.PageRetirementPending, id: nvml.FI_DEV_RETIRED_PENDING, unit: plain},

	{sensor: device.RecoveryAction, id: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION, unit: plain},
	// Older drivers have only this flag, whose 1 is also the number of the reset action.
	{sensor: device.RecoveryAction, id: nvml.FI_DEV_RESET_STATUS, unit: plain},
}

// slowdownTimeFields chooses by driver version, because NVIDIA renumbered these
// fields and gave the old numbers to power smoothing: a wrong one answers with a
// value that looks right. The numbers are those in each release's nvml.h.
func slowdownTimeFields(lib *library) []field {
	var first uint32
	switch {
	case lib.since(580, 82):
		first = nvml.FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN
	case lib.since(575, 0):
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
