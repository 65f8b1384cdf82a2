package backend

import (
	"context"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// Pausable is a backend that must stop reading while a GPU is reset or its driver is unloaded.
type Pausable interface {
	// Release closes whatever holds the devices open, until the next read. The runner
	// has cancelled every read before it calls this.
	Release() error
}

// Notifier is a backend that learns of events between reads.
type Notifier interface {
	// Notify is called once, before the first read.
	Notify(Listener)
}

// Listener receives a [Notifier]'s events. Its methods are safe for concurrent use.
type Listener interface {
	// DeviceError records an error that the driver reported.
	DeviceError(device.Error)
	// ReadSoon asks for an extra read. Requests are limited to one a second.
	ReadSoon()
	// ReadNow asks for an extra read with no such limit.
	ReadNow()
}

// MissingExplainer is a backend whose devices are still reported after they disappear.
// The devices of any other backend are forgotten when it stops listing them.
type MissingExplainer interface {
	// ExplainMissing returns why a known device is no longer listed. It must not block.
	ExplainMissing(*device.Identity) health.Outage
}

// Adopter is a backend whose devices may be known only from the kernel log.
type Adopter interface {
	// Adopt makes later reads list the device at a PCI address. It is safe for concurrent use, and must not block.
	Adopt(address string)
}

// Auditor is a backend that can find devices which the driver should list and has never listed.
type Auditor interface {
	// UnlistedCards returns an outage for each card on the PCI bus that the driver should list. It is
	// given the addresses of the known devices and the number of hidden slots. It may block.
	UnlistedCards(known []string, hidden int) []health.Observation
}

// CountingAuditor is an [Auditor] whose configuration can say how many devices there should be.
type CountingAuditor interface {
	Auditor
	// ExpectedCount returns how many devices the configuration expects, or 0.
	ExpectedCount() int
	// MissingDevice returns the identity to report for the nth device short of that count.
	MissingDevice(n int) device.Identity
}

// ProbeBackend is a backend that reads its slots in turn through one shared probe, because a probe for
// each device would cost too much. When a device hangs or crashes that probe, the runner quarantines
// the device: it leaves it out of later batches, and retries it through [Slot.Read], which must use a
// probe of its own.
type ProbeBackend interface {
	// StartBatch asks the shared probe to read some slots.
	StartBatch(slots []*Slot, listPIDs bool)
	// ReadNext returns the reading of the batch's next slot. It must return as soon
	// as the context ends. Any error except [ErrSkipped] ends the batch.
	ReadNext(ctx context.Context, progress Progress) (Reading, error)
	// Rescan checks with a new probe whether a missing device has come back, which the shared probe would not notice.
	Rescan(ctx context.Context, progress Progress)
}
