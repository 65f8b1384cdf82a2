//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// processLists are named without the version, of which go-nvml calls the newest that there is.
var processLists = map[string]func(nvml.Device) ([]nvml.ProcessInfo, nvml.Return){
	"nvmlDeviceGetComputeRunningProcesses":  nvml.Device.GetComputeRunningProcesses,
	"nvmlDeviceGetGraphicsRunningProcesses": nvml.Device.GetGraphicsRunningProcesses,
}

// processes returns nil if the driver cannot say what runs on the GPU.
func (g *gpu) processes() *wire.Processes {
	processes := &wire.Processes{}
	for symbol, list := range processLists {
		if !g.lib.has(symbol+"_v3") && !g.lib.has(symbol+"_v2") && !g.lib.has(symbol) {
			continue
		}
		found, ret := list(g.handle)
		if ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_SUPPORTED {
			return nil
		}
		processes.Listed = processes.Listed || ret == nvml.SUCCESS
		for _, process := range found {
			processes.PIDs = append(processes.PIDs, int32(process.Pid))
		}
	}
	if !processes.Listed {
		return nil
	}
	return processes
}
