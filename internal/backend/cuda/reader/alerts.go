//go:build linux && cgo

package reader

import (
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

const (
	// waitTimeout limits each wait for events, so that the next wait includes newly registered GPUs.
	waitTimeout = 5 * time.Second
	// These limit the pause after a failed wait. The pause stays short, because
	// the errors of the other GPUs arrive through the same wait.
	minPause = 10 * time.Millisecond
	maxPause = time.Second
)

// alertForwarder sends the driver's error events to the parent as they happen.
type alertForwarder struct {
	lib     *library
	parent  *parent
	set     nvml.EventSet
	started bool

	mu  sync.Mutex
	ids map[nvml.Device]string
}

// register subscribes to a GPU's errors, and reports whether that succeeded.
func (a *alertForwarder) register(g *gpu) bool {
	if a.set == nil {
		if !a.lib.has("nvmlEventSetCreate", "nvmlDeviceRegisterEvents", "nvmlEventSetWait_v2") {
			return false
		}
		set, ret := nvml.EventSetCreate()
		if ret != nvml.SUCCESS {
			return false
		}
		a.set = set
		a.ids = map[nvml.Device]string{}
	}
	a.mu.Lock()
	a.ids[g.handle] = g.identity.ID
	a.mu.Unlock()
	return g.handle.RegisterEvents(nvml.EventTypeXidCriticalError, a.set) == nvml.SUCCESS
}

// start begins forwarding once a GPU is registered. Later calls do nothing.
func (a *alertForwarder) start() {
	if a.set != nil && !a.started {
		a.started = true
		go a.forward()
	}
}

func (a *alertForwarder) forward() {
	var pause time.Duration
	for {
		waitStart := time.Now()
		event, ret := a.set.Wait(uint32(waitTimeout.Milliseconds()))
		switch {
		case ret == nvml.SUCCESS:
			a.mu.Lock()
			id := a.ids[event.Device]
			a.mu.Unlock()
			a.parent.Send(&wire.Message{Alert: &wire.Alert{DeviceID: id, Xid: event.EventData, Instance: device.GPUInstanceOf(int64(event.GpuInstanceId))}})
		case ret == nvml.ERROR_TIMEOUT && time.Since(waitStart) >= maxPause:
			pause = 0
		default:
			// After a GPU falls off the bus, every wait fails immediately and does not
			// identify the GPU. One alert is enough, because the read that follows identifies it.
			if pause == 0 && ret == nvml.ERROR_GPU_IS_LOST {
				a.parent.Send(&wire.Message{Alert: &wire.Alert{}})
			}
			pause = min(max(2*pause, minPause), maxPause)
			time.Sleep(pause)
		}
	}
}
