//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// fabricCalls has each version of the call, newest first. A driver refuses a version that it does not know.
var fabricCalls = []call{
	fabricCall("nvmlDeviceGetGpuFabricInfoV", func(d nvml.Device) (fabricInfo, nvml.Return) {
		info, ret := d.GetGpuFabricInfoV().V3()
		return fabricInfo{state: info.State, status: info.Status, healthMask: &info.HealthMask, healthSummary: info.HealthSummary}, ret
	}),
	fabricCall("nvmlDeviceGetGpuFabricInfoV", func(d nvml.Device) (fabricInfo, nvml.Return) {
		info, ret := d.GetGpuFabricInfoV().V2()
		return fabricInfo{state: info.State, status: info.Status, healthMask: &info.HealthMask}, ret
	}),
	fabricCall("nvmlDeviceGetGpuFabricInfo", func(d nvml.Device) (fabricInfo, nvml.Return) {
		info, ret := d.GetGpuFabricInfo()
		return fabricInfo{state: info.State, status: info.Status}, ret
	}),
}

type fabricInfo struct {
	state, healthSummary uint8
	status               uint32
	// healthMask is nil in the first version.
	healthMask *uint32
}

func fabricCall(symbol string, get func(nvml.Device) (fabricInfo, nvml.Return)) call {
	return call{sensor: device.FabricState, symbol: symbol, read: func(d nvml.Device, to *readingSet) nvml.Return {
		info, ret := get(d)
		switch {
		case ret != nvml.SUCCESS:
			return ret
		case info.state == nvml.GPU_FABRIC_STATE_NOT_SUPPORTED:
			return nvml.ERROR_NOT_SUPPORTED
		}
		to.put(device.FabricState, float64(info.state))
		if info.state != nvml.GPU_FABRIC_STATE_COMPLETED {
			return ret
		}
		to.put(device.FabricStatus, float64(info.status))
		if info.healthMask != nil {
			to.put(device.FabricHealthMask, float64(*info.healthMask))
		}
		if info.healthSummary != nvml.GPU_FABRIC_HEALTH_SUMMARY_NOT_SUPPORTED {
			to.put(device.FabricHealthSummary, float64(info.healthSummary))
		}
		return ret
	}}
}
