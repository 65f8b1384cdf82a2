package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// Report is the state of one backend and its devices.
type Report struct {
	Backend  device.Backend
	Presence Presence
	// Problem is why the backend is not up, and what to do about it.
	Problem health.Outage
	// Devices lists every device to report, with each MIG instance after its GPU. A device that is not
	// in the list is forgotten. An observation with a zero Time has not been read since the last report.
	Devices []health.Observation
	// Complete is true if no device can be missing from the list because the backend is still starting.
	Complete bool
	// Answered is true if any device has answered a call since the last report.
	Answered bool
	// BatchDuration is how long the shared probe last took to read all its devices.
	BatchDuration time.Duration
}

// report sends what is new to the sink. Nothing is sent before the first collection or after shutdown.
func (w *worker) report() {
	w.reporting.Lock()
	defer w.reporting.Unlock()
	w.mu.Lock()
	if !w.collecting || w.stopped {
		w.mu.Unlock()
		return
	}
	report := w.takeReport()
	w.mu.Unlock()
	w.sink.Report(report)
}

// isComplete reports whether the backend has accounted for every device that the driver lists.
func (w *worker) isComplete() bool {
	return w.status.listed && w.status.failure.Reason == device.ReasonNone && w.devices.allRead()
}

func (w *worker) takeReport() Report {
	report := Report{Backend: w.description.Name, Complete: w.isComplete(), Answered: w.status.answered, BatchDuration: w.batches.duration}
	report.Presence, report.Problem = w.presence()
	w.status.answered = false

	list := deviceList{worker: w, now: time.Now(), observations: make([]health.Observation, 0, len(w.devices.slots))}
	for _, s := range w.devices.slots {
		list.addSlot(s)
	}
	w.addUnlistedDevices(&list, report.Complete)
	report.Devices = list.observations
	return report
}

// addUnlistedDevices adds the devices that the driver does not list, and schedules a rescan if there are any.
func (w *worker) addUnlistedDevices(list *deviceList, complete bool) {
	d := &w.devices
	listed := len(list.observations)
	problem := cmp.Or(w.status.failure, w.status.partial)
	for i := range d.missing {
		known, outage := &d.missing[i], problem
		if complete && problem.Reason == device.ReasonNone {
			outage = d.explainer.ExplainMissing(&known.identity)
		}
		list.addUnread(known, outage)
	}
	if complete {
		d.neverFound = d.devicesNeverFound()
	}
	for _, card := range slices.Concat(d.unlisted, d.neverFound) {
		list.addUnread(&knownDevice{identity: card.Identity}, cmp.Or(problem, card.Outage))
	}
	for _, failed := range d.failedBefore {
		outage := problem
		if complete && problem.Reason == device.ReasonNone {
			outage = failed.Outage
		}
		list.addUnread(&knownDevice{identity: failed.Identity}, outage)
	}

	if len(list.observations) == listed {
		d.rescan.reset()
	} else if d.rescan.due.IsZero() {
		d.rescan.schedule(w.firstRetryDelay())
		w.setTimer()
	}
}

// deviceList builds [Report.Devices].
type deviceList struct {
	worker       *worker
	now          time.Time
	observations []health.Observation
}

func (l *deviceList) addSlot(s *slot) {
	reading, failure := s.unreported, l.worker.status.failure
	s.unreported = nil
	switch {
	case !s.identified && (s.identity.ID == "" || s.outage.Reason == device.ReasonNone):
	case reading == nil || failure.Reason != device.ReasonNone:
		l.addUnread(&s.knownDevice, cmp.Or(failure, s.outage))
	default:
		l.addReading(&s.knownDevice, reading)
	}
}

func (l *deviceList) addReading(known *knownDevice, reading *backend.Reading) {
	observation := reading.Device
	observation.Identity = known.identity
	observation.ReportsErrors = known.reportsErrors
	delete(l.worker.devices.reportedOutages, observation.ID)
	if !l.add(&observation) {
		return
	}
	previous := known.instances
	known.instances = nil
	for i := range reading.Instances {
		known.instances = append(known.instances, reading.Instances[i].Identity)
		l.add(&reading.Instances[i])
	}
	// An instance is gone only if the driver listed all of them.
	for _, identity := range previous {
		if reading.InstancesIncomplete && !slices.ContainsFunc(known.instances, func(read device.Identity) bool { return read.ID == identity.ID }) {
			known.instances = append(known.instances, identity)
			l.add(&health.Observation{Identity: identity, Time: observation.Time})
		}
	}
}

// addUnread adds a device that has no new readings, and its MIG instances. An outage is
// news once for each read or collection, because health counts the reads that fail.
func (l *deviceList) addUnread(known *knownDevice, outage health.Outage) {
	observation := health.Observation{Identity: known.identity, ReportsErrors: known.reportsErrors, Outage: outage}
	if reported := l.worker.devices.reportedOutages; outage.Reason != device.ReasonNone && reported[observation.ID] != outage.Reason {
		reported[observation.ID] = outage.Reason
		observation.Time = l.now
	}
	if !l.add(&observation) {
		return
	}
	for _, identity := range known.instances {
		l.add(&health.Observation{Identity: identity, Time: observation.Time, Outage: outage})
	}
}

// add reports whether the configuration wants the device.
func (l *deviceList) add(observation *health.Observation) bool {
	wanted := l.worker.settings.Filter.Wants(&observation.Identity)
	if wanted {
		l.observations = append(l.observations, *observation)
	}
	return wanted
}
