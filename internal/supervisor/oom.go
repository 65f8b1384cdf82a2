package supervisor

import (
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// oomKillRetention is the longest time between an OOM kill and the exit that it causes. Freeing a lot of memory is slow.
	oomKillRetention = time.Minute
	// oomRecordWait is how long an exit waits for the kernel's log record, which is written just after the signal is sent.
	oomRecordWait = 10 * time.Millisecond
	// oomRecordDelay is the longest time that the record may take to arrive on a host that is short of memory.
	oomRecordDelay = time.Second
)

// oomKill is a kill of a target's process, or of one of its descendants, by the kernel's OOM killer.
type oomKill struct {
	pid int32
	at  time.Time
}

// RecordOOMKill records an OOM kill from the kernel log. It may be called before or after the process exits.
func (r *Registry) RecordOOMKill(pid int32) {
	// A worker can be younger than the last poll of its target.
	ancestors := r.Root.Ancestors(pid)
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, scope := range r.scopes {
		for _, t := range scope {
			if fault := t.recordOOMKill(pid, ancestors); fault != nil {
				t.job.Fail(*fault)
			}
		}
	}
}

// recordOOMKill records a kill if it concerns the target. It returns a fault if the target's process has already exited.
func (t *target) recordOOMKill(pid int32, ancestors []int32) *watchdog.Fault {
	if t.process == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.lastProcess.PID
	exited := !t.exitObservedAt.IsZero()
	switch {
	case pid != own && !slices.Contains(ancestors, own) && !t.process.Includes(pid):
		return nil
	case exited && time.Since(t.exitObservedAt) > oomKillRetention:
		return nil
	case exited && pid != own && time.Since(t.exitObservedAt) > oomRecordDelay:
		// The process did not end because of a kill that came later.
		return nil
	case t.oomKill == nil || t.oomKill.pid != own:
		t.oomKill = &oomKill{pid, time.Now()}
	}
	if !exited {
		return nil
	}
	return t.oomFault()
}

// oomFault returns a fault if a recent OOM kill explains the end of the target's process. The caller must hold t.mu.
func (t *target) oomFault() *watchdog.Fault {
	kill := t.oomKill
	if kill == nil || time.Since(kill.at) > oomKillRetention {
		return nil
	}
	// A job can lose a worker and still complete its work.
	succeeded := t.exitStatus.Succeeded() || (t.exitCode != nil && *t.exitCode == 0)
	if succeeded && t.config.Kind == KindJob && kill.pid != t.lastProcess.PID {
		return nil
	}
	return &watchdog.Fault{Kind: watchdog.FaultOutOfMemory, Detail: fmt.Sprint("the kernel killed process ", kill.pid)}
}
