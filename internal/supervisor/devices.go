package supervisor

import (
	"context"
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

// Devices is the supervisor's view of the host's devices.
type Devices interface {
	Latest() monitor.Collection
	Known() <-chan struct{}
	Occupants(ctx context.Context) (map[string][]int32, error)
}

// selectGPUs returns the GPUs that the selectors name. The error is for a selector that
// is ambiguous or names no GPU. The GPUs of the other selectors are returned even then.
func selectGPUs(selectors []inventory.Selector, snapshots []device.Snapshot) (gpus []*device.Snapshot, problem error) {
	for _, selector := range selectors {
		selected, err := selector.Select(snapshots)
		selected = slices.DeleteFunc(selected, func(s *device.Snapshot) bool { return s.Kind != device.KindGPU })
		if err != nil {
			problem = err
		} else if len(selected) == 0 {
			problem = fmt.Errorf("device %s was not found on this host", selector)
		}
		for _, gpu := range selected {
			if !slices.Contains(gpus, gpu) {
				gpus = append(gpus, gpu)
			}
		}
	}
	return gpus, problem
}

// suspectDevice returns the id of the device that a fault probably involves: the only device, or a failed one.
func suspectDevice(devices []*device.Snapshot) string {
	for _, d := range devices {
		if len(devices) == 1 || d.Fault.State == device.StateFailed {
			return d.ID
		}
	}
	return ""
}

// deviceProblem returns why a new process would have no working GPU, or "".
func deviceProblem(selectors []inventory.Selector, latest monitor.Collection) string {
	for _, backend := range latest.Backends {
		switch {
		case backend.Problem == device.ReasonDriverMismatch:
			return "the driver and its library differ in version"
		case backend.Problem == device.ReasonPaused && len(selectors) > 0:
			return "GPU monitoring is paused"
		}
	}
	gpus, err := selectGPUs(selectors, latest.Snapshots)
	if err != nil {
		return err.Error()
	}
	for _, gpu := range gpus {
		if gpu.Fault.State == device.StateFailed {
			return fmt.Sprintf("device %s has failed", gpu.ID)
		}
	}
	return ""
}
