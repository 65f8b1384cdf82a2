//go:build linux && cgo

package reader

import (
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// throttleBits leaves out the bits for an idle GPU and for clock settings, which are not throttling.
var throttleBits = []struct {
	sensor device.Sensor
	bit    uint64
}{
	{device.PowerCap, nvml.ClocksEventReasonSwPowerCap},
	{device.SyncBoost, nvml.ClocksEventReasonSyncBoost},
	{device.SoftwareThermalSlowdown, nvml.ClocksEventReasonSwThermalSlowdown},
	{device.HardwareSlowdown, nvml.ClocksThrottleReasonHwSlowdown},
	{device.HardwareThermalSlowdown, nvml.ClocksThrottleReasonHwThermalSlowdown},
	{device.PowerBrake, nvml.ClocksThrottleReasonHwPowerBrakeSlowdown},
}

func throttleReasons(symbol string, get func(nvml.Device) (uint64, nvml.Return)) call {
	return call{sensor: device.HardwareSlowdown, symbol: symbol, read: func(d nvml.Device, to *readingSet) nvml.Return {
		mask, ret := get(d)
		switch {
		case ret != nvml.SUCCESS:
		case uint32(mask) == math.MaxUint32:
			// All ones is the marker for "no value". It does not mean that every reason is active.
			to.put(device.HardwareSlowdown, math.NaN())
		default:
			for _, reason := range throttleBits {
				to.putFlag(reason.sensor, mask&reason.bit != 0)
			}
			to.put(device.ThermalThrottling, severity(mask, nvml.ClocksEventReasonSwThermalSlowdown, nvml.ClocksThrottleReasonHwThermalSlowdown))
			to.put(device.PowerThrottling, severity(mask, nvml.ClocksEventReasonSwPowerCap, nvml.ClocksThrottleReasonHwPowerBrakeSlowdown))
		}
		return ret
	}}
}

func severity(mask, software, hardware uint64) float64 {
	switch {
	case mask&hardware != 0:
		return 2
	case mask&software != 0:
		return 1
	default:
		return 0
	}
}
