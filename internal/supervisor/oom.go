package supervisor

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// oomKillRetention is the longest time between an OOM kill and the exit that it causes. Freeing a lot of memory is slow.
	oomKillRetention = time.Minute
	// oomRecordWait is how long an exit waits for the kernel's log record, which is written just after the signal is sent.
	oomRecordWait = 10 * time.Millisecond
)

// oomKills holds the processes that the kernel's OOM killer has recently killed.
type oomKills struct {
	mu       sync.Mutex
	killedAt map[int32]time.Time
}

func (k *oomKills) add(pid int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.killedAt == nil {
		k.killedAt = map[int32]time.Time{}
	}
	maps.DeleteFunc(k.killedAt, func(_ int32, at time.Time) bool { return time.Since(at) > oomKillRetention })
	k.killedAt[pid] = time.Now()
}

// take reports whether the process was killed, and removes the record.
func (k *oomKills) take(pid int32) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	at, killed := k.killedAt[pid]
	delete(k.killedAt, pid)
	return killed && time.Since(at) <= oomKillRetention
}

func outOfMemoryFault(pid int32) *watchdog.Fault {
	return &watchdog.Fault{Kind: watchdog.FaultOutOfMemory, Detail: fmt.Sprint("the kernel killed process ", pid)}
}

func (r *Registry) wasOOMKilled(pid int32) bool {
	if r.oomKills.take(pid) {
		return true
	}
	if r.ReadsKernelLog() {
		time.Sleep(oomRecordWait)
	}
	return r.oomKills.take(pid)
}

// RecordOOMKill records an OOM kill from the kernel log. It may be called before or after the process exits.
func (r *Registry) RecordOOMKill(pid int32) {
	r.oomKills.add(pid)
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, scope := range r.scopes {
		for _, t := range scope {
			t.mu.Lock()
			alreadyExited := t.lastProcess.PID == pid && time.Since(t.exitObservedAt) <= oomKillRetention
			t.mu.Unlock()
			if alreadyExited && r.oomKills.take(pid) {
				t.job.Fail(*outOfMemoryFault(pid))
			}
		}
	}
}
