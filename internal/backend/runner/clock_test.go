package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// The worker's goroutines are not started here, so time that passes with no tick is time in which the collector was frozen.
func TestTimeInWhichTheCollectorDidNotRunCountsTowardNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorker(&Settings{Interval: 10 * time.Second, Timeout: 5 * time.Second}, backend.Instance{Description: &backend.Description{}}, nil)
		w.devices.update(&backend.Result{Slots: []*backend.Slot{{}}})
		s := w.devices.slots[0]
		w.startCall(callSlot, s)
		freeze := func() {
			time.Sleep(40 * time.Second)
			w.tick()
		}

		freeze()
		assert.Zero(t, s.outage)

		for s.outage.Reason == device.ReasonNone {
			<-w.timer.C
			w.tick()
		}
		assert.Equal(t, 5*time.Second, s.outage.Silence)

		freeze()
		assert.Equal(t, 7*time.Second, s.outage.Silence)
	})
}
