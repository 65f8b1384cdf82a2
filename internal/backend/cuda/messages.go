package cuda

import (
	"strconv"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

func (b *Backend) receive(message *wire.Message) {
	switch {
	case message.Hello != nil:
		b.hello(message.Hello)
	case message.Attached != nil:
		b.inventory.identify(message.Attached)
		g := b.inventory.slots[message.Attached.Identity.Index]
		g.maySleep, g.excluded = maySleep(b.settings.RootPath, g.identity.PCIAddress), !b.settings.Wanted(&g.identity)
		b.awaitNext()
	case message.Sample != nil:
		b.sample(message.Sample)
	case message.Alert != nil:
		b.alert(message.Alert)
	}
}

func (b *Backend) hello(hello *wire.Hello) {
	switch {
	case hello.Version != wire.Version():
		b.refused(wire.Failure{
			Reason: device.ReasonNotRead,
			Detail: "the devicehealth executable is of another version than this collector: install them together",
		})
	case hello.Failure.Reason != device.ReasonNone:
		b.refused(hello.Failure)
	default:
		b.deadline.Stop()
		b.watchProbe()
		b.ready, b.presence, b.problem, b.troubleSince = true, backend.Up, backend.Outage{}, time.Time{}
		b.inventory.enumerate(hello.GPUs)
		b.surveyDue = true
		b.readIfWanted()
	}
}

func (b *Backend) sample(sample *wire.Sample) {
	if reason := sample.Failure.Reason; reason == device.ReasonDriverAbsent || reason == device.ReasonDriverMismatch {
		// Only a new process can load the new library.
		b.refused(sample.Failure)
		return
	}
	b.inventory.slots[b.awaited[0]].record(sample, time.Now())
	if b.awaited = b.awaited[1:]; len(b.awaited) > 0 {
		b.awaitNext()
	} else {
		b.readEnded()
	}
}

func (b *Backend) alert(alert *wire.Alert) {
	if alert.DeviceID != "" {
		b.sink.Error(device.Error{DeviceID: alert.DeviceID, Time: time.Now(), Code: strconv.FormatUint(alert.Xid, 10), GPUInstance: alert.Instance})
	}
	b.readEarly()
}
