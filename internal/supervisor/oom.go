package supervisor

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// killLife is how far apart a kill and the exit that it causes can be. Freeing much memory takes a while.
	killLife = time.Minute
	// killWait is how long an exit waits for the kernel's record, which is written just after the signal is sent.
	killWait = 10 * time.Millisecond
)

// kills is the processes that the kernel has lately killed for want of memory.
type kills struct {
	mu sync.Mutex
	at map[int32]time.Time
}

func (k *kills) add(pid int32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.at == nil {
		k.at = map[int32]time.Time{}
	}
	maps.DeleteFunc(k.at, func(_ int32, at time.Time) bool { return time.Since(at) > killLife })
	k.at[pid] = time.Now()
}

// take reports a kill once.
func (k *kills) take(pid int32) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	at, killed := k.at[pid]
	delete(k.at, pid)
	return killed && time.Since(at) <= killLife
}

func outOfMemory(pid int32) *watchdog.Fault {
	return &watchdog.Fault{Kind: watchdog.FaultOutOfMemory, Detail: fmt.Sprint("the kernel killed process ", pid)}
}

func (r *Registry) killedForMemory(pid int32) bool {
	if r.kills.take(pid) {
		return true
	}
	if r.ReadsKernelLog() {
		time.Sleep(killWait)
	}
	return r.kills.take(pid)
}

// KilledForMemory takes the kernel's word for why a process is about to exit, or just has.
func (r *Registry) KilledForMemory(pid int32) {
	r.kills.add(pid)
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, scope := range r.scopes {
		for _, t := range scope {
			t.mu.Lock()
			late := t.lastSeen.PID == pid && time.Since(t.exitSeenAt) <= killLife
			t.mu.Unlock()
			if late && r.kills.take(pid) {
				t.watched.Fail(*outOfMemory(pid))
			}
		}
	}
}
