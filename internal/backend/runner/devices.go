package runner

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// devices is every device that one backend lists, has listed, or should list. The worker's lock guards it.
type devices struct {
	// explainer and auditor are nil unless the backend implements them.
	explainer backend.MissingExplainer
	auditor   backend.Auditor

	slots []*slot
	// missing holds the devices that were identified once and are in no slot now.
	missing []knownDevice
	// failedBefore holds [Settings.FailedBefore] and the devices given to [Runner.AddFailed], until they are found.
	failedBefore []health.Observation
	// unlisted is the last result of [backend.Auditor.UnlistedCards].
	unlisted []health.Observation
	// neverFound holds a placeholder for each device that expected_count asks for and that was never found.
	neverFound []health.Observation
	// everFound is true once any device has been identified.
	everFound bool

	// busCheckDue is true if the slots have changed since the last check of the PCI bus began.
	busCheckDue, busCheckRunning bool
	// rescan is the backoff for [backend.ProbeBackend.Rescan].
	rescan retry
	// reportedOutages holds, by id, the outages that have been reported since the last read or collection began.
	reportedOutages map[string]device.Reason
}

func newDevices(instance backend.Instance, failedBefore []device.Identity) devices {
	d := devices{reportedOutages: map[string]device.Reason{}}
	d.explainer, _ = instance.Backend.(backend.MissingExplainer)
	d.auditor, _ = instance.Backend.(backend.Auditor)
	// A device that a generic backend (OpenCL) no longer lists may be reported by a native backend (CUDA) now.
	if instance.Priority != backend.PriorityGeneric {
		for _, identity := range failedBefore {
			if identity.Backend == instance.Name {
				d.addFailed(identity, "the device had failed, and the driver no longer lists it")
			}
		}
	}
	return d
}

func (d *devices) addFailed(identity device.Identity, detail string) {
	d.failedBefore = append(d.failedBefore, health.Observation{Identity: identity, Outage: health.Outage{Reason: device.ReasonVanished, Detail: detail}})
}

// has reports whether any device, in any state, has the PCI address.
func (d *devices) has(address string) bool {
	hasAddress := func(o health.Observation) bool { return o.PCIAddress == address }
	return slices.ContainsFunc(d.slots, func(s *slot) bool { return s.identity.PCIAddress == address }) ||
		slices.ContainsFunc(d.missing, func(known knownDevice) bool { return known.identity.PCIAddress == address }) ||
		slices.ContainsFunc(d.failedBefore, hasAddress) || slices.ContainsFunc(d.unlisted, hasAddress)
}

// slotKey finds a slot from one read to the next. One of its fields is set.
type slotKey struct {
	source *backend.Slot
	id     string
}

func (s *slot) key() slotKey {
	if s.source != nil {
		return slotKey{source: s.source}
	}
	return slotKey{id: s.identity.ID}
}

// update replaces the slots with those of a read.
func (d *devices) update(result *backend.Result) {
	previous := make(map[slotKey]*slot, len(d.slots))
	for _, s := range d.slots {
		previous[s.key()] = s
	}
	take := func(key slotKey) *slot {
		s := previous[key]
		delete(previous, key)
		if s == nil {
			s = &slot{source: key.source}
			d.busCheckDue = true
		}
		return s
	}
	former := d.slots
	d.slots = make([]*slot, 0, len(result.Observations)+len(result.Slots))
	for _, observation := range result.Observations {
		s := take(slotKey{id: observation.ID})
		if !s.identified {
			d.found(&observation.Identity)
		}
		s.identified = true
		s.identity = observation.Identity
		s.unreported = &backend.Reading{Device: observation}
		d.slots = append(d.slots, s)
	}
	for _, source := range result.Slots {
		s := take(slotKey{source: source})
		if !s.identified && s.identity.ID == "" {
			s.identity = source.Placeholder
		}
		d.slots = append(d.slots, s)
	}
	for _, s := range former {
		if previous[s.key()] == s {
			d.vacate(s)
		}
	}
}

// identify records which device is in a slot. The driver's numbering can change with each probe.
func (d *devices) identify(s *slot, identity device.Identity, reportsErrors bool) {
	// The slot may have been removed during the read.
	if !slices.Contains(d.slots, s) {
		return
	}
	for _, other := range d.slots {
		replaced := other == s && other.identity.ID != identity.ID
		moved := other != s && other.identity.ID == identity.ID
		if other.identified && (replaced || moved) {
			d.vacate(other)
		}
	}
	if !s.identified {
		// Any outage was recorded for the placeholder, and not for this device.
		s.clearOutage()
	}
	d.found(&identity)
	d.busCheckDue = true
	s.identified = true
	s.hidden = false
	s.identity = identity
	s.reportsErrors = reportsErrors
}

// vacate empties a slot. Its device is missing until it is identified in another slot.
func (d *devices) vacate(s *slot) {
	if s.identified && d.explainer != nil {
		d.missing = append(d.missing, s.knownDevice)
	}
	s.knownDevice = knownDevice{}
	if s.source != nil {
		s.identity = s.source.Placeholder
	}
	s.identified = false
	s.answered = false
	s.excluded = false
	s.quarantined = false
	s.unreported = nil
	s.clearOutage()
}

// found removes a device from missing, failedBefore and unlisted.
func (d *devices) found(identity *device.Identity) {
	d.everFound = true
	d.missing = slices.DeleteFunc(d.missing, func(known knownDevice) bool { return known.identity.ID == identity.ID })
	d.failedBefore = slices.DeleteFunc(d.failedBefore, func(failed health.Observation) bool {
		// Another device at the same address has replaced it.
		return failed.ID == identity.ID || failed.PCIAddress == identity.PCIAddress
	})
	d.unlisted = slices.DeleteFunc(d.unlisted, func(card health.Observation) bool { return card.PCIAddress == identity.PCIAddress })
}

// allRead reports whether every slot has been read. Until then, a missing device may just have been renumbered.
func (d *devices) allRead() bool {
	return !slices.ContainsFunc(d.slots, func(s *slot) bool { return !s.wasRead() })
}

func (d *devices) dropReadings() {
	for _, s := range d.slots {
		s.unreported = nil
	}
}

func (w *worker) forget(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := &w.devices
	count := func() int { return len(d.missing) + len(d.failedBefore) + len(d.unlisted) }
	before := count()
	d.missing = slices.DeleteFunc(d.missing, func(known knownDevice) bool {
		return known.identity.ID == id && d.explainer.ExplainMissing(&known.identity).Reason == device.ReasonVanished
	})
	d.failedBefore = slices.DeleteFunc(d.failedBefore, func(failed health.Observation) bool { return failed.ID == id })
	d.unlisted = slices.DeleteFunc(d.unlisted, func(card health.Observation) bool { return card.ID == id })
	if count() < before {
		w.ReadNow()
	}
}
