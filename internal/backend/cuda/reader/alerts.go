//go:build linux && cgo

package reader

import (
	"strconv"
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

// furtherEventTypes are the events that are wanted besides Xids. A fatal timeout of the GPU's firmware is only reported as "unavailable".
const furtherEventTypes = nvml.EventTypeGpuUnavailableError | nvml.EventTypeGpuRecoveryAction | nvml.EventTypeDoubleBitEccError |
	nvml.EventTypeSingleBitEccErrorStorm | nvml.EventTypeDramRetirementEvent | nvml.EventTypeDramRetirementFailure |
	nvml.EventTypeNonFatalPoisonError | nvml.EventTypeFatalPoisonError

// unavailableCode is the error code of an "unavailable" event.
const unavailableCode = "gpu_unavailable"

// alertForwarder sends the driver's error events to the parent as they happen.
type alertForwarder struct {
	lib     *library
	parent  *parent
	set     nvml.EventSet
	started bool
	// lastCodes holds the last error code of each GPU. Only forward uses it.
	lastCodes map[string]string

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
		a.lastCodes = map[string]string{}
	}
	a.mu.Lock()
	a.ids[g.handle] = g.identity.ID
	a.mu.Unlock()
	// One unsupported type would fail the whole registration.
	if a.lib.has("nvmlDeviceGetSupportedEventTypes") {
		supported, ret := g.handle.GetSupportedEventTypes()
		if ret == nvml.SUCCESS && supported&furtherEventTypes != 0 && g.handle.RegisterEvents(supported&(nvml.EventTypeXidCriticalError|furtherEventTypes), a.set) == nvml.SUCCESS {
			return true
		}
	}
	return g.handle.RegisterEvents(nvml.EventTypeXidCriticalError, a.set) == nvml.SUCCESS
}

// send converts an event. An event with no error code only causes a read, which finds what has changed.
func (a *alertForwarder) send(event *nvml.EventData) {
	a.mu.Lock()
	id := a.ids[event.Device]
	a.mu.Unlock()
	sendError := func(code string) {
		a.lastCodes[id] = code
		a.parent.Send(&wire.Message{Alert: &wire.Alert{DeviceID: id, Code: code, Instance: device.GPUInstanceOf(int64(event.GpuInstanceId))}})
	}
	xid := strconv.FormatUint(event.EventData, 10)
	switch {
	case event.EventType == nvml.EventTypeGpuUnavailableError:
		// The driver passes the Xid that made the GPU unavailable, and may have sent it already. Its class alone may not fail the GPU.
		if event.EventData != 0 && xid != a.lastCodes[id] {
			sendError(xid)
		}
		sendError(unavailableCode)
	case event.EventType&furtherEventTypes != 0:
		a.parent.Send(&wire.Message{Alert: &wire.Alert{}})
	default:
		sendError(xid)
	}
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
			a.send(&event)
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
