package supervisor

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

// lateDevices has the snapshots that it is given, and is known once told so.
type lateDevices struct {
	Devices
	snapshots atomic.Pointer[[]device.Snapshot]
	known     chan struct{}
}

func (d *lateDevices) Latest() monitor.Collection {
	return monitor.Collection{Snapshots: *d.snapshots.Load()}
}
func (d *lateDevices) Known() <-chan struct{} { return d.known }

func TestAReloadIsNoRecoveryFromAFailedDevice(t *testing.T) {
	failed := []device.Snapshot{{Fault: device.Fault{State: device.StateFailed, Reason: device.ReasonLost}}}
	for want, later := range map[string][]device.Snapshot{"fault": failed, "fault recovery": nil} {
		withFakeHost(t, func(t *testing.T, r *rig) {
			devices := &lateDevices{known: make(chan struct{})}
			devices.snapshots.Store(&failed)
			r.devices, r.target.Devices, r.target.Progress, r.target.StallTimeout = devices, []DeviceRef{"all"}, defaultTarget().Progress, 0
			r.run(7)
			r.start()
			r.pass(10 * time.Second)

			devices.snapshots.Store(new([]device.Snapshot))
			r.start()
			r.pass(10 * time.Second)
			assert.Equal(t, "fault", r.events())

			devices.snapshots.Store(&later)
			close(devices.known)
			r.pass(10 * time.Second)
			assert.Equal(t, want, r.events())
		})
	}
}
