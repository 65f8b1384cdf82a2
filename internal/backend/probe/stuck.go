package probe

import (
	"errors"
	"sync"
	"time"
)

// stuckProbes is global, so that reloading the configuration does not forget them.
var stuckProbes = stuckCounter{byGroup: map[string]int{}}

// stuckCounter counts the probes that were killed and have not exited. It counts them
// by group, so that one library's stuck probes do not keep another library from being read.
type stuckCounter struct {
	mu      sync.Mutex
	byGroup map[string]int
}

func (c *stuckCounter) countUntil(group string, exited <-chan struct{}) {
	c.add(group, 1)
	go func() {
		<-exited
		c.add(group, -1)
	}()
}

func (c *stuckCounter) add(group string, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byGroup[group] += change
	if c.byGroup[group] == 0 {
		delete(c.byGroup, group)
	}
}

func (c *stuckCounter) count(group string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byGroup[group]
}

func (c *stuckCounter) isEmpty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byGroup) == 0
}

// WaitForKilled gives the probes that were killed a moment to exit, and returns an error if any has not.
func WaitForKilled() error {
	for deadline := time.Now().Add(exitTimeout); !stuckProbes.isEmpty(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("a probe is stuck in the driver, and may still hold a GPU")
		}
	}
	return nil
}
