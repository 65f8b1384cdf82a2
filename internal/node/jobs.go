package node

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

func (n *Node) newJobTracker() *jobs.Tracker {
	s := &n.settings
	tracking := jobs.Settings{
		Root: s.Root, Snapshots: func() []device.Snapshot { return n.Latest().Snapshots }, Explainer: n.Explainer, Problems: s.Problems,
		MaxGap: 3*s.Interval + s.Timeout, StallAfter: s.Health.Baselines.StallAfter,
	}
	if s.Jobs && s.Supervision != nil {
		tracking.Record = func(e *event.Event) {
			s.Supervision.Recorder.RecordDevice(state.DeviceChange{Events: []*event.Event{e}})
		}
	}
	return jobs.NewTracker(tracking)
}

// startJobs keeps the jobs up to date where nothing calls [Node.UpdateJobs]: with no metrics pipeline, or while that is blocked.
func (n *Node) startJobs() {
	n.jobsMu.Lock()
	defer n.jobsMu.Unlock()
	if n.settings.Jobs {
		n.jobsTimer = time.AfterFunc(n.settings.Interval, func() { n.updateJobs(n.settings.Interval) })
	}
}

// UpdateJobs judges the jobs after a collection, and returns them.
func (n *Node) UpdateJobs() []client.Job { return describeJobs(n.updateJobs(2 * n.settings.Interval)) }

func (n *Node) updateJobs(next time.Duration) []jobs.Job {
	n.jobsMu.Lock()
	defer n.jobsMu.Unlock()
	if n.jobsTimer == nil {
		return nil
	}
	n.jobsTimer.Reset(next)
	current := n.Jobs.Jobs()
	n.Targets.SetJobs(current)
	return current
}

func (n *Node) stopJobs() {
	n.Jobs.Close()
	n.jobsMu.Lock()
	defer n.jobsMu.Unlock()
	if n.jobsTimer != nil {
		n.jobsTimer.Stop()
		n.jobsTimer = nil
	}
}

func describeJobs(current []jobs.Job) []client.Job {
	described := make([]client.Job, len(current))
	for i := range current {
		described[i] = current[i].Job
	}
	return described
}
