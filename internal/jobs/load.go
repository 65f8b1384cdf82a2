package jobs

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// load is what a job does with one GPU. The job's load is the highest of its GPUs' loads.
type load uint8

const (
	loadIdle load = iota
	loadSpinning
	loadUnknown
	loadWorking
)

const (
	// Below busyUtilization a GPU is idle. A display or a monitoring tool causes a few percent.
	busyUtilization = 0.05
	// A job spins on a shared GPU only if it has this part of the GPU's time.
	spinningShare = 0.9
	// A GPU that waits uses neither its tensor cores nor its memory.
	workingTensorActivity, workingMemoryActivity = 0.01, 0.05
	// At a short collection interval, the totals of traffic do not change with every read.
	minTrafficPeriod = 250 * time.Millisecond
)

// workingTraffic is in bytes a second. The PCIe rates are high because a GPU that waits polls the host's memory.
var workingTraffic = [...]struct {
	sensor device.Sensor
	rate   float64
}{
	{device.NVLinkTransmit, 1 << 20},
	{device.NVLinkReceive, 1 << 20},
	{device.PCIeTransmit, 1 << 30},
	{device.PCIeReceive, 1 << 30},
}

// load takes the GPU's previous snapshot, which may be nil.
func (u *gpuUse) load(previous *device.Snapshot) load {
	whole := gpuLoad(u.gpu, previous)
	share, hasShare := u.share()
	switch {
	case len(u.processes) == 0:
		return u.unopenedLoad(whole)
	case whole == loadIdle && share >= busyUtilization:
		// The GPU's utilization covers the last second at most, and the share covers the whole interval.
		return loadWorking
	case !u.shared || whole == loadIdle || whole == loadUnknown:
		return whole
	case !hasShare:
		return loadUnknown
	case share < busyUtilization:
		return loadIdle
	case whole == loadSpinning && share >= spinningShare:
		return loadSpinning
	default:
		return loadWorking
	}
}

// unopenedLoad allows for processes that the collector cannot see. A GPU with no process can also be stuck at 100%.
func (u *gpuUse) unopenedLoad(whole load) load {
	hidden := u.gpu.Omitted != device.Omitted{}
	switch {
	case whole == loadUnknown:
		return loadUnknown
	case whole == loadWorking && !u.shared:
		return loadWorking
	case whole != loadIdle && (hidden || (whole == loadWorking && len(u.gpu.Processes) == 0)):
		return loadUnknown
	default:
		return loadIdle
	}
}

// share returns the part of the GPU's time that the job's processes use.
func (u *gpuUse) share() (share float64, known bool) {
	for _, process := range u.processes {
		utilization, ok := process.Readings.Value(device.ComputeUtilization)
		if !ok {
			return 0, false
		}
		share += utilization
	}
	return share, true
}

func gpuLoad(gpu, previous *device.Snapshot) load {
	// A MIG instance has only the activities.
	utilization, known := firstValue(gpu.Readings, device.ComputeUtilization, device.GraphicsActivity, device.SMActivity)
	encoder, _ := gpu.Readings.Value(device.EncoderUtilization)
	decoder, _ := gpu.Readings.Value(device.DecoderUtilization)
	switch {
	case gpu.Fault.Reason == device.ReasonSuspended:
		return loadIdle
	case !known:
		return loadUnknown
	case max(utilization, encoder, decoder) < busyUtilization:
		return loadIdle
	case health.Spins(gpu.Readings) && !computes(gpu.Readings) && !hasTraffic(gpu, previous):
		return loadSpinning
	default:
		return loadWorking
	}
}

func computes(readings device.Readings) bool {
	tensor, _ := readings.Value(device.TensorActivity)
	memory, _ := firstValue(readings, device.DRAMActivity, device.MemoryActivity)
	return tensor >= workingTensorActivity || memory >= workingMemoryActivity
}

func hasTraffic(gpu, previous *device.Snapshot) bool {
	if previous == nil {
		return false
	}
	seconds := max(gpu.Time.Sub(previous.Time), minTrafficPeriod).Seconds()
	for _, traffic := range workingTraffic {
		before, hadTotal := previous.Readings.Value(traffic.sensor)
		after, _ := gpu.Readings.Value(traffic.sensor)
		if hadTotal && after-before > traffic.rate*seconds {
			return true
		}
	}
	return false
}

func firstValue(readings device.Readings, sensors ...device.Sensor) (float64, bool) {
	for _, sensor := range sensors {
		if value, ok := readings.Value(sensor); ok {
			return value, true
		}
	}
	return 0, false
}
