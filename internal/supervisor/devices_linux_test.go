package supervisor

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

// lateDevices counts as not yet read until the test closes known.
type lateDevices struct {
	Devices
	snapshots atomic.Pointer[[]device.Snapshot]
	known     chan struct{}
}

func (d *lateDevices) Latest() monitor.Collection {
	return monitor.Collection{Snapshots: *d.snapshots.Load()}
}
func (d *lateDevices) Known() <-chan struct{} { return d.known }

func TestReloadDoesNotEndADeviceFault(t *testing.T) {
	failed := []device.Snapshot{{Fault: device.Fault{State: device.StateFailed, Reason: device.ReasonLost}}}
	for want, later := range map[string][]device.Snapshot{"fault": failed, "fault recovery": nil} {
		withFakeHost(t, func(t *testing.T, f *fixture) {
			devices := &lateDevices{known: make(chan struct{})}
			devices.snapshots.Store(&failed)
			f.devices = devices
			f.target.Devices = []inventory.Selector{inventory.AllGPUs}
			f.target.Progress = defaultTarget().Progress
			f.target.StallTimeout = 0
			f.startProcess(7)
			f.start()
			f.advance(10 * time.Second)

			devices.snapshots.Store(new([]device.Snapshot))
			f.start()
			f.advance(10 * time.Second)
			assert.Equal(t, "fault", f.events())

			devices.snapshots.Store(&later)
			close(devices.known)
			f.advance(10 * time.Second)
			assert.Equal(t, want, f.events())
		})
	}
}
