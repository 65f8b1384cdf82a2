//go:build linux && cgo

package reader

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

type processList func(nvml.Device) ([]nvml.ProcessInfo, nvml.Return)

// processLists holds the driver's functions that list processes. A function is removed once it returns "not supported".
type processLists []processList

func newProcessLists(lib *library) (lists processLists) {
	// These driver releases use the same symbols, but write larger entries than go-nvml allocates.
	if lib.driverAtLeast(535, 0) && !lib.driverAtLeast(535, 98) {
		return nil
	}
	// go-nvml calls the newest available version of each function.
	add := func(symbol string, list processList) {
		if lib.has(symbol+"_v3") || lib.has(symbol+"_v2") || lib.has(symbol) {
			lists = append(lists, list)
		}
	}
	add("nvmlDeviceGetComputeRunningProcesses", nvml.Device.GetComputeRunningProcesses)
	add("nvmlDeviceGetGraphicsRunningProcesses", nvml.Device.GetGraphicsRunningProcesses)
	return lists
}

// read returns nil if the driver cannot list the processes on the device.
func (lists *processLists) read(lib *library, d nvml.Device) *wire.Processes {
	processes := &wire.Processes{Listed: true}
	failed := false
	*lists = slices.DeleteFunc(*lists, func(list processList) bool {
		found, ret := list(d)
		lib.reportProgress(ret)
		failed = failed || (ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_SUPPORTED)
		for _, process := range found {
			processes.List = append(processes.List, wire.Process{PID: int32(process.Pid), Memory: float64(process.UsedGpuMemory), Utilization: wire.UnknownUtilization})
		}
		return ret == nvml.ERROR_NOT_SUPPORTED
	})
	if failed || len(*lists) == 0 {
		return nil
	}
	return processes
}

// processUtilization reads the GPU utilization of each process.
type processUtilization struct {
	supported bool
	// lastTimestamp is the time of the latest sample, in microseconds on the driver's clock.
	lastTimestamp uint64
}

// fill sets each process's utilization to the mean of its samples since the last read. An idle process has no samples.
func (u *processUtilization) fill(d nvml.Device, processes *wire.Processes) {
	if !u.supported || processes == nil || len(processes.List) == 0 {
		return
	}
	samples, ret := samplesSince(d, u.lastTimestamp)
	u.supported = ret != nvml.ERROR_NOT_SUPPORTED
	if ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_FOUND {
		return
	}
	type mean struct{ sum, count float64 }
	means := make(map[int32]mean, len(samples))
	for _, sample := range samples {
		m := means[int32(sample.Pid)]
		m.sum += percent.convert(float64(sample.SmUtil))
		m.count++
		means[int32(sample.Pid)] = m
		u.lastTimestamp = max(u.lastTimestamp, sample.TimeStamp)
	}
	for i := range processes.List {
		m := means[processes.List[i].PID]
		processes.List[i].Utilization = m.sum / max(m.count, 1)
	}
}

// samplesSince returns the samples after a timestamp. go-nvml first reads the number of samples and then
// the samples, and panics if the number has grown in between. That panic is turned into an error.
func samplesSince(d nvml.Device, lastTimestamp uint64) (samples []nvml.ProcessUtilizationSample, ret nvml.Return) {
	defer func() {
		if recover() != nil {
			ret = nvml.ERROR_INSUFFICIENT_SIZE
		}
	}()
	return d.GetProcessUtilization(lastTimestamp)
}
