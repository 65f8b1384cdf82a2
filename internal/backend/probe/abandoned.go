package probe

import (
	"sync"
	"time"
)

// abandoned belongs to the process, so that reloading the configuration does not forget them.
var abandoned = tally{byName: map[string]int64{}}

// tally counts the probes that were killed and are not gone. It goes by their
// names, so that a library which traps its own does not keep another from being read.
type tally struct {
	mu     sync.Mutex
	byName map[string]int64
}

func (t *tally) countUntil(name string, gone <-chan struct{}) {
	t.add(name, 1)
	go func() {
		<-gone
		t.add(name, -1)
	}()
}

func (t *tally) add(name string, change int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName[name] += change; t.byName[name] == 0 {
		delete(t.byName, name)
	}
}

func (t *tally) named(name string) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byName[name]
}

func (t *tally) empty() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byName) == 0
}

// AllGone gives the probes that were killed a moment to go, and reports whether they have.
func AllGone() bool {
	for wait := time.Millisecond; !abandoned.empty() && wait < 64*time.Millisecond; wait *= 2 {
		time.Sleep(wait)
	}
	return abandoned.empty()
}
