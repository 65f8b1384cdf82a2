package slurm

import (
	"context"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
)

// judgment is a finding about the whole node, and the devices that it is based on.
type judgment struct {
	check.Finding
	devices client.Devices
	// direct is true if the devices were read without the collector.
	direct bool
}

// hasFaultyDevice is false for a driver that has failed and for too few GPUs, which depend on who reads them.
func (j *judgment) hasFaultyDevice() bool {
	return j.Outcome == check.Unfit && j.Fault.State != device.StateUnknown
}

// judge asks the collector. If that does not answer or cannot read every device, it reads them directly.
func (h *Hook) judge(ctx context.Context, n node) *judgment {
	criteria := check.Criteria{MinGPUs: n.gpus}
	if h.GPUs != nil {
		criteria.MinGPUs = *h.GPUs
	}
	criteria.AllowNoGPU = criteria.MinGPUs == 0 && !n.drainedFor("GPU")

	askCtx, cancel := context.WithTimeout(ctx, h.Timeout/10)
	defer cancel()
	devices, err := h.AskCollector(askCtx)
	collector := &judgment{Finding: check.Summarize(criteria.Devices(&devices)), devices: devices}
	if err != nil {
		collector.Finding = check.Finding{Outcome: check.Unknown, Diagnosis: err.Error()}
	}
	// During a pause an operator may be resetting a GPU, which fails if any process has it open.
	isPausedOrStarting := slices.ContainsFunc(devices.Backends, func(b client.Backend) bool { return b.Starting || b.Problem == device.ReasonPaused })
	// Each direct read of a driver that hangs could leave a process that cannot be killed.
	isConfirmed := collector.hasFaultyDevice() || collector.Outcome == check.Unfit && n.hasOwnDrain()
	if collector.Outcome == check.Fit || isConfirmed || isPausedOrStarting || h.ReadDirectly == nil {
		return collector
	}

	criteria.ReadOnHost = true
	direct := &judgment{devices: h.ReadDirectly(ctx, h.Timeout*2/5), direct: true}
	direct.Finding = check.Summarize(criteria.Devices(&direct.devices))
	if direct.Outcome == check.Unknown && err == nil {
		return collector
	}
	return direct
}
