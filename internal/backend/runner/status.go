package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// Presence is whether a backend can read its devices.
type Presence uint8

const (
	// Absent is a backend that has not started yet, or that this host has no use for.
	Absent Presence = iota
	// Up is a backend that works.
	Up
	// Down is a backend that cannot read some or all of its devices.
	Down
)

// status is what the last read showed of a backend as a whole.
type status struct {
	// failure is why no device can be read. It is the outage of every device.
	failure health.Outage
	// partial is [backend.Result.Problem], and ifNoDevices is [backend.Result.IfNoDevices].
	partial, ifNoDevices health.Outage
	// noHardware is [backend.Failure.NoHardware].
	noHardware bool
	// listed is true once a read has worked.
	listed bool
	// answered is true if a device has answered since the last report.
	answered bool

	// failingSince and retryAt are zero unless reads are being retried with backoff.
	failingSince, retryAt time.Time
	// silentSince is when the first of a series of unresponsive reads began, by the worker's clock.
	silentSince time.Duration
}

func (w *worker) backendWorked(c *call, result *backend.Result) {
	w.setFailure(health.Outage{})
	w.status = status{
		partial: result.Problem, ifNoDevices: result.IfNoDevices, listed: true,
		answered: w.status.answered || len(result.Observations) > 0,
	}
	w.batches.ready = w.probe != nil
	w.watchProbe(c)
}

// backendFailed handles an error of [backend.Backend.Read], or an error that ended a batch and blames no slot.
func (w *worker) backendFailed(c *call, failure *backend.Failure) {
	status, outage := &w.status, failure.Outage
	if outage.Reason == device.ReasonUnresponsive {
		if status.failure.Reason != device.ReasonUnresponsive {
			status.silentSince = c.startedAt
		}
		outage.Silence = w.clock.now() - status.silentSince
	}
	if outage.Reason != device.ReasonNone {
		w.setFailure(outage)
		status.noHardware = failure.NoHardware
	}
	switch {
	case failure.Probe != backend.NoProbeFault:
		w.probeFailed(c, failure)
	case outage.Reason != device.ReasonSuspended:
		status.failingSince = cmp.Or(status.failingSince, time.Now())
		status.retryAt = time.Now().Add(retryDelay(status.failingSince, w.settings.Interval/2))
	}
}

// setFailure sets or clears the failure of the whole backend.
func (w *worker) setFailure(failure health.Outage) {
	if w.status.failure.Reason != device.ReasonNone && failure.Reason == device.ReasonNone {
		for _, s := range w.devices.slots {
			s.resume(w.clock.now())
		}
	}
	if failure.Reason != device.ReasonNone {
		w.batches.ready = false
		w.batches.hangs = 0
	}
	w.status.failure = failure
}

// presence returns whether the backend works, and why not.
func (w *worker) presence() (Presence, health.Outage) {
	status := &w.status
	unused := !w.devices.everFound && (status.noHardware || status.ifNoDevices.Reason != device.ReasonNone)
	unidentified := slices.IndexFunc(w.devices.slots, func(s *slot) bool { return s.identity.ID == "" && s.isSilent() })
	failure := status.failure
	if failure.Reason == device.ReasonPaused && unused && !status.noHardware {
		// It has no devices to pause.
		failure = health.Outage{}
	}
	switch {
	case unidentified >= 0:
		name := w.devices.slots[unidentified].source.Name
		return Down, health.Outage{Reason: device.ReasonNotRead, Detail: name + " cannot be identified: its driver may be hung"}
	case unused && (!w.settings.Named || w.description.Implied):
		return Absent, failure
	case failure.Reason != device.ReasonNone:
		return Down, failure
	case status.partial.Reason != device.ReasonNone:
		return Down, status.partial
	case !status.listed, unused && !w.devices.allRead():
		return Absent, health.Outage{}
	case unused:
		return Down, status.ifNoDevices
	default:
		return Up, health.Outage{}
	}
}
