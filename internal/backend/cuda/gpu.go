package cuda

import (
	"cmp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// gpu is what the backend remembers of one GPU, from probe to probe.
type gpu struct {
	// identity is a placeholder until the GPU has given its UUID.
	identity   device.Identity
	identified bool
	hidden     bool
	// excluded is true of one that the configuration leaves out, which is not read again.
	excluded  bool
	instances []device.Identity

	// fresh is the sample that has yet to be reported.
	fresh     *wire.Sample
	sampledAt time.Time
	// occupants is nil unless the last sample listed the GPU's processes.
	occupants *wire.Processes

	announces, maySleep bool

	outage       backend.Outage
	troubleSince time.Time
	triedAt      time.Time
	// quarantined keeps a GPU from the long-lived probe until it passes a trial.
	quarantined bool
	// patient gives a GPU that was slow to attach in its trial as long again.
	patient bool
}

func placeholder(id string, index int) *gpu {
	return &gpu{identity: device.Identity{ID: id, Kind: device.KindGPU, Backend: device.BackendCUDA, Vendor: "NVIDIA", Index: index}}
}

func (g *gpu) troubled() bool { return g.outage.Reason != device.ReasonNone }

func (g *gpu) record(sample *wire.Sample, now time.Time) {
	g.hidden, g.patient, g.occupants = sample.Hidden && !g.identified, false, sample.Processes
	if sample.Failure.Reason != device.ReasonNone && !g.hidden {
		g.fail(sample.Failure, now, now)
		return
	}
	g.outage, g.troubleSince, g.triedAt = backend.Outage{}, time.Time{}, time.Time{}
	g.fresh, g.sampledAt = sample, now
}

// fail records a read, begun at one time and ended at another, that gave nothing.
func (g *gpu) fail(failure wire.Failure, began, ended time.Time) {
	if failure.Reason == device.ReasonUnresponsive && g.outage.Reason != failure.Reason {
		g.troubleSince = began
	}
	g.troubleSince, g.triedAt = cmp.Or(g.troubleSince, began), cmp.Or(g.triedAt, ended)
	g.outage = backend.Outage{Reason: failure.Reason, Detail: failure.Detail, Silence: ended.Sub(g.troubleSince)}
}

func (g *gpu) quarantine(detail string, began, ended time.Time) {
	g.fail(wire.Failure{Reason: device.ReasonUnresponsive, Detail: detail}, began, ended)
	g.quarantined, g.patient, g.triedAt = true, false, ended
}

// observe appends the news of the GPU and of its MIG instances. The driver's outage, if there is one, is also theirs.
func (g *gpu) observe(to []backend.Observation, now time.Time, driver backend.Outage, withProcesses bool) []backend.Observation {
	whole := backend.Observation{Identity: g.identity, Time: now, Outage: cmp.Or(driver, g.outage), Announces: g.announces}
	sample := g.fresh
	g.fresh = nil
	if out := whole.Outage.Reason != device.ReasonNone; out || sample == nil {
		whole.Skipped, sample = !out, &wire.Sample{Unsure: true}
	} else {
		whole.Time, whole.Readings, whole.Links, whole.MIG = g.sampledAt, sample.Readings.Unpack(), sample.Links, sample.MIG
	}
	// A process is on an instance or on the GPU, never on both.
	if withProcesses && len(sample.Instances) == 0 {
		addShares(&whole, sample.Processes)
	}
	to = append(to, whole)

	known := g.instances
	g.instances = nil
	for i := range sample.Instances {
		instance := &sample.Instances[i]
		part := backend.Observation{Identity: instance.Identity, Time: whole.Time, Readings: instance.Readings.Unpack()}
		if withProcesses {
			addShares(&part, instance.Processes)
		}
		to, g.instances = append(to, part), append(g.instances, instance.Identity)
	}
	// Only a clear answer says that an instance is gone.
	for _, identity := range known {
		if sample.Unsure && !slices.ContainsFunc(g.instances, func(read device.Identity) bool { return read.ID == identity.ID }) {
			to, g.instances = append(to, backend.Observation{Identity: identity, Time: whole.Time, Outage: whole.Outage, Skipped: whole.Skipped}), append(g.instances, identity)
		}
	}
	return to
}
