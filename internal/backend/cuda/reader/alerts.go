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
	// waitTimeout ends each wait, so that the next takes in GPUs registered since.
	waitTimeout = 5 * time.Second
	// The pause after a failed wait. It stays short, because the errors of the
	// other GPUs come through the same wait.
	minPause = 10 * time.Millisecond
	maxPause = time.Second
)

// alerts passes on the errors that the driver announces, as they happen.
type alerts struct {
	lib       *library
	to        *parent
	set       nvml.EventSet
	listening bool

	mu  sync.Mutex
	ids map[nvml.Device]string
}

// register reports whether the driver will announce the GPU's errors.
func (a *alerts) register(g *gpu) bool {
	if a.set == nil {
		if !a.lib.has("nvmlEventSetCreate", "nvmlDeviceRegisterEvents", "nvmlEventSetWait_v2") {
			return false
		}
		set, ret := nvml.EventSetCreate()
		if ret != nvml.SUCCESS {
			return false
		}
		a.set, a.ids = set, map[nvml.Device]string{}
	}
	a.mu.Lock()
	a.ids[g.handle] = g.identity.ID
	a.mu.Unlock()
	return g.handle.RegisterEvents(nvml.EventTypeXidCriticalError, a.set) == nvml.SUCCESS
}

func (a *alerts) listen() {
	if a.set != nil && !a.listening {
		a.listening = true
		go a.wait()
	}
}

func (a *alerts) wait() {
	var pause time.Duration
	for {
		began := time.Now()
		event, ret := a.set.Wait(uint32(waitTimeout.Milliseconds()))
		switch {
		case ret == nvml.SUCCESS:
			a.mu.Lock()
			id := a.ids[event.Device]
			a.mu.Unlock()
			a.to.Send(&wire.Message{Alert: &wire.Alert{DeviceID: id, Xid: event.EventData, Instance: device.GPUInstanceOf(int64(event.GpuInstanceId))}})
		case ret == nvml.ERROR_TIMEOUT && time.Since(began) >= maxPause:
			pause = 0
		default:
			// Once a GPU is off the bus the wait fails at once, for ever, without
			// saying which. One read finds out.
			if pause == 0 && ret == nvml.ERROR_GPU_IS_LOST {
				a.to.Send(&wire.Message{Alert: &wire.Alert{}})
			}
			pause = min(max(2*pause, minPause), maxPause)
			time.Sleep(pause)
		}
	}
}
