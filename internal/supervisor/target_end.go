package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// recordExitStatus ignores the status of a process that a restart has ended: many programs exit with 0 when they are asked to.
func (t *target) recordExitStatus(exit host.ExitStatus) {
	if !exit.Known {
		return
	}
	stats := t.job.Stats()
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.halted && (!stats.Restarted || stats.Restarts == t.restartsBeforeProcess) {
		t.exitStatus = exit
	}
}

func (t *target) recordExit(process host.Instance, status *watchdog.Status) {
	if t.registry.ReadsKernelLog() {
		time.Sleep(oomRecordWait)
	}
	t.recordEnd(nil)
	// A successor may already be running.
	t.job.Check()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lastProcess = process
	t.exitObservedAt = time.Now()
	status.Fault = t.oomFault()
}

// describeEnd fills in the status of a target that is not running.
func (t *target) describeEnd(observed *host.Observation, status *watchdog.Status) error {
	restarted := t.job.Stats().Restarted
	t.mu.Lock()
	reported := t.exitCode != nil
	exit := t.exitStatus
	t.classifyEnd(restarted, status)
	t.mu.Unlock()
	status.Remains = observed.OrphansMatch && !reported && status.Liveness == watchdog.Exited

	unexplained := observed.Exited.PID != 0 && status.Liveness == watchdog.Exited && status.Fault == nil && !reported && !restarted
	if unexplained && t.exitMayBeShutdown(exit) {
		t.exitUnreported = true
		return errHostShutdown
	}
	if exit.Known && !reported && t.config.Kind == KindJob && !t.exitStatusStored {
		t.exitStatusStored = true
		t.storeExitCode(exit.Code)
	}
	return nil
}

func (t *target) storeExitCode(code int) {
	t.updateStored(func(stored *state.Target) {
		// The id may have been registered again in the meantime.
		if stored.Registration == t.registration {
			stored.ExitCode = &code
		}
	})
}

// classifyEnd decides whether a target that is not running has crashed or finished. A job whose exit status is
// unknown has crashed only if it was stopped or restarted and has not recovered since. The caller must hold t.mu.
func (t *target) classifyEnd(restarted bool, status *watchdog.Status) {
	status.Liveness = watchdog.Exited
	if !t.exitObservedAt.IsZero() {
		status.Detail = fmt.Sprintf("process %d %v", t.lastProcess.PID, t.exitStatus)
	}
	switch {
	case t.exitCode != nil && *t.exitCode != 0:
		status.Detail = failedExitDetail(*t.exitCode)
	case t.exitCode != nil || (t.config.Kind == KindJob && t.exitStatus.Succeeded()):
		status.Liveness = watchdog.Finished
		status.Detail = "exit status 0"
		status.Succeeded = true
	case t.config.Kind == KindJob && !t.exitStatus.Known && !t.halted && !restarted:
		status.Liveness = watchdog.Finished
		status.Detail = cmp.Or(status.Detail, "the job ended") + ", exit status unknown"
	}
	if status.Liveness == watchdog.Finished && !t.endObserved {
		status.Detail = ""
	}
}

func failedExitDetail(exitCode int) string {
	return fmt.Sprint("the job reported exit status ", exitCode)
}

// failedExitFault returns the fault for a job that has reported a failure, or nil while the host shuts down.
func (t *target) failedExitFault(exitCode int) *watchdog.Fault {
	if t.registry.readSystemState() == host.SystemStopping {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.oomFault(), &watchdog.Fault{Kind: watchdog.FaultCrash, Detail: failedExitDetail(exitCode)})
}
