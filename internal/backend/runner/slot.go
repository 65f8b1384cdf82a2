package runner

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// slot is what the runner remembers about one listed device. The worker's lock guards it.
type slot struct {
	// source is nil for a device that came in [backend.Result.Observations].
	source *backend.Slot
	knownDevice
	// identified is false while the identity is the placeholder.
	identified bool
	// answered is true once a read of the device has ended in time.
	answered bool
	// hidden is [backend.Reading.Hidden]. A hidden slot is still read, because access can come back.
	hidden bool
	// excluded is true if the configuration leaves the device out. It is not read again.
	excluded bool

	// call is the read that is running, unless that is a retry.
	call *call
	// unreported is the latest reading, until it is reported.
	unreported *backend.Reading

	// outage is why the last read gave no readings.
	outage health.Outage
	// silentSince is when an unresponsive device first failed to answer, by the worker's clock.
	silentSince time.Duration
	// quarantined keeps the device out of the shared probe until it passes a retry.
	quarantined bool
	// awaitingSharedRead is true from then until the shared probe has read it.
	awaitingSharedRead bool
	retry              retry
}

// knownDevice is what is needed to report a device that gives no readings.
type knownDevice struct {
	identity      device.Identity
	reportsErrors bool
	// instances are its MIG instances, as last read.
	instances []device.Identity
}

func (s *slot) isSilent() bool {
	return s.outage.Reason == device.ReasonUnresponsive && !s.awaitingSharedRead
}

// wasRead reports whether the device has been read, or it is known why not.
func (s *slot) wasRead() bool {
	return s.source == nil || s.answered || s.excluded || s.outage.Reason != device.ReasonNone
}

func (s *slot) clearOutage() {
	s.outage = health.Outage{}
	s.awaitingSharedRead = false
	s.retry.reset()
}

// resume is called when a pause or a failure of the whole backend ends. The device could not be
// asked during that time, so the time is not silence, and what was wrong before may be fixed.
func (s *slot) resume(now time.Duration) {
	if !s.quarantined && s.call == nil {
		s.clearOutage()
		return
	}
	s.silentSince = now - s.outage.Silence
	s.retry.due = time.Now()
	s.retry.failingSince = s.retry.due
}

// slotFailed records a read that gave no readings. askedAt is when the device last had the chance to answer.
func (w *worker) slotFailed(s *slot, outage health.Outage, askedAt time.Duration) {
	if outage.Reason == device.ReasonUnresponsive {
		if s.outage.Reason != device.ReasonUnresponsive {
			s.silentSince = askedAt
		}
		outage.Silence = w.clock.now() - s.silentSince
	}
	s.outage = outage
	s.unreported = nil
	s.awaitingSharedRead = false
	if outage.Reason == device.ReasonSuspended && !s.quarantined {
		// A retry would wake it.
		s.retry.reset()
	} else if s.retry.due.IsZero() {
		s.retry.schedule(w.firstRetryDelay())
	}
}
