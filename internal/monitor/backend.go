package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// trackedBackend is one backend and its devices. The monitor's lock guards it.
type trackedBackend struct {
	monitor     *Monitor
	description *backend.Description
	state       BackendState
	// listed is true once the backend has listed its devices, or has failed to.
	listed bool
	// awaited is true while the collection that is being gathered waits for this backend's report.
	awaited bool
	// unanswered counts the collections since any of its devices answered. Unlike a
	// time, a count does not grow while the collector itself is stopped or frozen.
	unanswered int
	// batchDuration is [runner.Report.BatchDuration].
	batchDuration time.Duration

	devices []*trackedDevice
	byID    map[string]*trackedDevice
	// ports is nil unless the backend is a [backend.PortLister] that has reported.
	ports *portSet
}

func (b *trackedBackend) isStarting() bool { return !b.listed && !b.state.isDown() }

func (b *trackedBackend) collectionStarted() {
	b.awaited = true
	b.unanswered++
	if b.ports != nil {
		b.ports.missingDue = true
	}
	settings := &b.monitor.settings.Runner
	if time.Duration(b.unanswered)*settings.Interval <= settings.StaleAfter() {
		return
	}
	// A device whose backend reads nothing must not just disappear from the metrics.
	for _, d := range b.devices {
		if d.outage.Reason == device.ReasonNone || !d.readSinceCollection {
			outage := cmp.Or(d.outage, health.Outage{Reason: device.ReasonNotRead, Detail: "its backend is starting or blocked"})
			d.assess(&health.Observation{Identity: d.snapshot.Identity, Time: time.Now(), Outage: outage})
			d.publish(state.DeviceChange{})
		}
		d.readSinceCollection = false
	}
}

// Report implements [runner.Sink].
func (m *Monitor) Report(report runner.Report) {
	if m.settings.Workloads != nil {
		m.settings.Workloads.Describe(report.Devices)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	i := slices.IndexFunc(m.backends, func(b *trackedBackend) bool { return b.description.Name == report.Backend })
	b := m.backends[i]
	if lister, ok := m.settings.Backends[i].Backend.(backend.PortLister); ok {
		b.selectPorts(lister, &report)
	}
	before, wasListed := b.state, b.listed
	b.state.set(m.logger, report.Presence, report.Problem)
	b.batchDuration = report.BatchDuration
	if report.Answered {
		b.unanswered = 0
	}
	if b.isGeneric() {
		report.Devices = b.withoutDuplicates(report.Devices)
	}
	b.update(report.Devices)
	b.listed = b.listed || report.Complete || report.Problem.Reason != device.ReasonNone
	if b.listed != wasListed || b.state.Up != before.Up || b.state.Problem != before.Problem {
		signal(m.verdicts)
	}
	b.awaited = false
	m.closeKnownIfAllListed()
	m.signalIfReady()
}

// update replaces the backend's devices with those of a report, and assesses the ones that were read.
func (b *trackedBackend) update(observations []health.Observation) {
	unlisted := b.byID
	b.devices = b.devices[:0]
	b.byID = make(map[string]*trackedDevice, len(observations))
	var answeredGPUs []health.Sibling
	migChanged := false
	for i := range observations {
		observation := &observations[i]
		d := unlisted[observation.ID]
		// A pid that is used again is another process.
		if d == nil || !d.snapshot.Started.Equal(observation.Started) {
			d = b.newDevice(observation.Identity)
			d.takeOverFromGeneric()
		}
		delete(unlisted, observation.ID)
		b.devices = append(b.devices, d)
		b.byID[observation.ID] = d
		if observation.Time.IsZero() {
			continue
		}
		d.outage = observation.Outage
		d.readSinceCollection = true
		d.assess(observation)
		if d.snapshot.Kind == device.KindGPU && d.snapshot.Parent == "" && d.outage.Reason == device.ReasonNone {
			answeredGPUs = append(answeredGPUs, health.Sibling{Snapshot: &d.snapshot, History: &d.history})
			migChanged = d.history.SetMIGMode(observation.MIG) || migChanged
		}
	}
	if migChanged {
		b.expectLinkChanges()
	}
	b.monitor.settings.Assessor.CompareSiblings(answeredGPUs)
	if len(answeredGPUs) > 0 {
		b.compareLinks()
	}
	if b.ports != nil {
		b.compareRates()
	}
	for _, d := range b.devices {
		d.publish(state.DeviceChange{})
	}
	for _, d := range unlisted {
		if b.ports != nil {
			d.stopExpectingPort()
		}
		d.forget()
	}
}

// compareLinks uses the latest snapshot of every GPU, because a slow driver's GPUs are not reported together.
func (b *trackedBackend) compareLinks() {
	gpus := make([]health.Sibling, 0, len(b.devices))
	hasSwitch := false
	for d := range b.monitor.devices {
		hasSwitch = hasSwitch || d.snapshot.Kind == device.KindSwitch
		if d.backend == b && d.hasOwnVerdict() {
			gpus = append(gpus, health.Sibling{Snapshot: &d.snapshot, History: &d.history})
		}
	}
	health.CompareLinks(gpus, hasSwitch)
}

// expectLinkChanges is called when a GPU has entered or left MIG mode, which takes its NVLinks down at both ends.
func (b *trackedBackend) expectLinkChanges() {
	for _, d := range b.devices {
		if d.hasOwnVerdict() {
			d.history.ExpectLinkChanges(slices.ContainsFunc(b.devices, func(other *trackedDevice) bool { return other != d && other.history.InMIG() }))
			d.updateVerdict(state.DeviceChange{})
		}
	}
}
