package devicetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// record tells the collector the results.
func (r *run) record(ctx context.Context) {
	if r.Collector == nil {
		for _, s := range r.passing() {
			s.noteVerdict(s.known)
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, collectorTimeout)
	defer cancel()
	parts := map[string][]*subject{}
	for _, s := range r.subjects {
		id := cmp.Or(s.Parent, s.ID)
		if s.Kind == device.KindCPU {
			id = cpuID
		}
		parts[id] = append(parts[id], s)
	}
	inParallel(slices.Collect(maps.Keys(parts)), func(id string) { r.recordDevice(ctx, id, parts[id]) })
}

// recordDevice takes the results of a device's parts, such as its MIG instances. The collector has one record for the whole device.
func (r *run) recordDevice(ctx context.Context, id string, parts []*subject) {
	worst := slices.MaxFunc(parts, func(a, b *subject) int { return cmp.Compare(a.Outcome, b.Outcome) })
	if worst.Outcome == Unknown {
		return
	}
	report := &client.TestReport{TestResult: device.TestResult{Level: r.Level, Passed: worst.Outcome == Passed, Message: worst.Reason}, Clear: r.Clear}
	if worst.ID == id {
		report.Speeds = worst.Speeds
	}
	snapshot, err := r.send(ctx, id, report, len(parts))
	switch {
	case err != nil && r.Clear && report.Passed:
		worst.end(fmt.Errorf("it passed, but cannot be cleared: %w", err))
	case err != nil:
		worst.Notes = append(worst.Notes, "the collector has not recorded the result: "+err.Error())
	case report.Passed:
		worst.noteVerdict(&snapshot)
	}
	for _, part := range parts {
		part.Cleared = err == nil && r.Clear && report.Passed
	}
}

func (r *run) send(ctx context.Context, id string, report *client.TestReport, testedParts int) (device.Snapshot, error) {
	instances := 0
	for i := range r.Host.Devices {
		if r.Host.Devices[i].Parent == id {
			instances++
		}
	}
	if report.Passed && testedParts < instances {
		return device.Snapshot{}, errors.New("only some MIG instances of its GPU were tested")
	}
	return r.Collector.ReportTest(ctx, id, report)
}

// noteVerdict keeps a pass from being read as a verdict.
func (s *subject) noteVerdict(snapshot *device.Snapshot) {
	if snapshot.Fault.State >= device.StateDegraded {
		s.Notes = append(s.Notes, fmt.Sprintf("its verdict is still %s: %s", snapshot.Fault.State, snapshot.Message))
	}
}
