package supervisor

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// heartbeat applies a heartbeat that the workload sent through the API.
func (t *target) heartbeat(beat *client.Heartbeat) {
	t.recordHeartbeat()
	t.recordStart()
	if beat.Restarted {
		t.job.Restarted()
	}
	if beat.Pending != nil {
		t.job.SetPending(*beat.Pending)
	}
	if beat.QuietFor != nil {
		t.job.QuietFor(time.Duration(*beat.QuietFor))
	}
	if beat.Progress != nil {
		t.job.Progress(*beat.Progress)
	} else {
		t.job.Heartbeat()
	}
	if beat.Error != nil {
		fault := watchdog.Fault{Kind: *beat.Error, Detail: "reported by the workload"}
		if fault.Kind == watchdog.FaultStall {
			t.explainReportedStall(beat.Evidence)
		}
		t.keepIfNoProcess(pendingReport{fault: &fault})
		t.job.Fail(fault)
	}
}

// finish applies the exit status that a job sent through the API.
func (t *target) finish(exitCode int) {
	t.recordEnd(&exitCode)
	report := pendingReport{exitCode: &exitCode}
	if exitCode != 0 {
		// The fault is raised here, because a poll would first wait for the startup grace of a new or ended job.
		report.fault = t.failedExitFault(exitCode)
	}
	t.keepIfNoProcess(report)
	if report.fault != nil {
		t.job.Fail(*report.fault)
	}
	t.job.Check()
}

// pendingReport is a fault or an exit status that arrived while the target had no known process.
// If the next poll finds a process, the report came from that process.
type pendingReport struct {
	fault    *watchdog.Fault
	exitCode *int
}

func (t *target) keepIfNoProcess(report pendingReport) {
	// During a restart, the report probably comes from a wrapper script and is about the stopped process.
	if t.process == nil || t.job.Stats().State == watchdog.StateRestarting {
		return
	}
	t.mu.Lock()
	noProcess := t.lastProcess.PID == 0 || !t.exitObservedAt.IsZero()
	if noProcess {
		t.pendingReport = report
	}
	t.mu.Unlock()
	if noProcess {
		t.job.Check()
	}
}

func (t *target) takePendingReport() pendingReport {
	t.mu.Lock()
	defer t.mu.Unlock()
	report := t.pendingReport
	t.pendingReport = pendingReport{}
	return report
}

// recordStart marks a configured target with no process as running. A heartbeat is the only sign that it has started.
func (t *target) recordStart() {
	if t.process != nil || t.registration != nil {
		return
	}
	t.mu.Lock()
	wasRunning := t.running
	t.running = true
	t.exitCode = nil
	t.mu.Unlock()
	if !wasRunning {
		t.updateStored(func(stored *state.Target) {
			stored.Running = true
			stored.ExitCode = nil
		})
		t.job.Started()
	}
}

// recordEnd records that a run has ended. exitCode is nil if the job reported none.
func (t *target) recordEnd(exitCode *int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = false
	t.endObserved = true
	if exitCode != nil {
		t.exitCode = exitCode
	}
	if t.registration != nil && t.endedAt.IsZero() {
		t.endedAt = time.Now()
		t.expireIn(endedRetention)
	}
	t.updateStored(func(stored *state.Target) {
		// The id may have been registered again in the meantime.
		if stored.Registration == t.registration {
			stored.Running = false
			stored.Ended = t.endedAt
			stored.ExitCode = t.exitCode
		}
	})
}

// endTime is zero until a registered target has ended.
func (t *target) endTime() time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.endedAt
}
