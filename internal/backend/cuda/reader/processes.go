//go:build linux && cgo

package reader

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

type processList func(nvml.Device) ([]nvml.ProcessInfo, nvml.Return)

// processLists is those of the driver's lists that have not proved unsupported.
type processLists []processList

func newProcessLists(lib *library) (lists processLists) {
	// These releases write longer entries than go-nvml has room for, under the same symbols.
	if lib.since(535, 0) && !lib.since(535, 98) {
		return nil
	}
	// Of each, go-nvml calls the newest version that there is.
	add := func(symbol string, list processList) {
		if lib.has(symbol+"_v3") || lib.has(symbol+"_v2") || lib.has(symbol) {
			lists = append(lists, list)
		}
	}
	add("nvmlDeviceGetComputeRunningProcesses", nvml.Device.GetComputeRunningProcesses)
	add("nvmlDeviceGetGraphicsRunningProcesses", nvml.Device.GetGraphicsRunningProcesses)
	return lists
}

// read returns nil if the driver cannot say what runs on the device.
func (lists *processLists) read(lib *library, d nvml.Device) *wire.Processes {
	processes, failed := &wire.Processes{Listed: true}, false
	*lists = slices.DeleteFunc(*lists, func(list processList) bool {
		found, ret := list(d)
		lib.returned(ret)
		failed = failed || (ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_SUPPORTED)
		for _, process := range found {
			processes.Uses = append(processes.Uses, wire.Use{PID: int32(process.Pid), Memory: float64(process.UsedGpuMemory), Busy: wire.Unknown})
		}
		return ret == nvml.ERROR_NOT_SUPPORTED
	})
	if failed || len(*lists) == 0 {
		return nil
	}
	return processes
}

// shares reads how busy each process has kept a GPU.
type shares struct {
	supported bool
	// seen is the time of the driver's latest sample, in its own microseconds.
	seen uint64
}

// fill gives each process the mean of its samples since the last read. The driver has none of one that was idle.
func (s *shares) fill(d nvml.Device, processes *wire.Processes) {
	if !s.supported || processes == nil || len(processes.Uses) == 0 {
		return
	}
	samples, ret := samplesSince(d, s.seen)
	if s.supported = ret != nvml.ERROR_NOT_SUPPORTED; ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_FOUND {
		return
	}
	type mean struct{ sum, count float64 }
	means := make(map[int32]mean, len(samples))
	for _, sample := range samples {
		m := means[int32(sample.Pid)]
		means[int32(sample.Pid)], s.seen = mean{m.sum + percent.convert(float64(sample.SmUtil)), m.count + 1}, max(s.seen, sample.TimeStamp)
	}
	for i := range processes.Uses {
		m := means[processes.Uses[i].PID]
		processes.Uses[i].Busy = m.sum / max(m.count, 1)
	}
}

// samplesSince outlives go-nvml's panic when the samples outgrow the count that it asked for a moment before.
func samplesSince(d nvml.Device, seen uint64) (samples []nvml.ProcessUtilizationSample, ret nvml.Return) {
	defer func() {
		if recover() != nil {
			ret = nvml.ERROR_INSUFFICIENT_SIZE
		}
	}()
	return d.GetProcessUtilization(seen)
}
