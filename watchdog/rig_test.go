package watchdog

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rig is one target under a watchdog on fake time, with a log of what happened to it.
type rig struct {
	*Target
	t      *testing.T
	dog    *Watchdog
	began  time.Time
	memory atomic.Pointer[Memory]

	mu        sync.Mutex
	status    Status
	statusErr error
	onRestart func(*Status) error
	log       []string
	events    []Event
}

type rigOptions struct {
	Policy
	polled, restarted bool
	status            Status
	memory            Memory
}

func withRig(t *testing.T, options rigOptions, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, began: time.Now(), status: options.status}
		r.dog = New(WithJournal(func(entry Entry) { r.memory.Store(&entry.Memory) }))
		defer r.dog.Close()
		r.dog.Subscribe(r.record)
		config := Config{ID: "job", Policy: options.Policy, Memory: options.memory}
		if options.polled {
			config.Status = r.look
		}
		if options.restarted {
			config.Restart = r.restart
		}
		var err error
		r.Target, err = r.dog.Register(config)
		require.NoError(t, err)
		synctest.Wait()
		test(t, r)
	})
}

func (r *rig) look(context.Context) (Status, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status, r.statusErr
}

func (r *rig) restart(_ context.Context, attempt *Attempt) error {
	// Lets the events that came before reach the log first.
	time.Sleep(time.Nanosecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.note(time.Now(), fmt.Sprint("restart ", attempt.Number))
	if r.onRestart == nil {
		return nil
	}
	return r.onRestart(&r.status)
}

func (r *rig) record(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if event.Kind == EventRestart {
		return // The callback has noted it.
	}
	r.events = append(r.events, event)
	switch event.Kind {
	case EventBreaker:
		r.note(event.Time, "breaker "+event.Breaker.String())
	case EventFinished:
		r.note(event.Time, "finished")
	default:
		r.note(event.Time, event.Kind.String()+" "+event.Fault.Kind.String())
	}
}

func (r *rig) note(at time.Time, what string) {
	r.log = append(r.log, fmt.Sprint(at.Sub(r.began).Round(time.Millisecond), " ", what))
}

// set changes what the callbacks see.
func (r *rig) set(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (*rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// every calls act after each second.
func (r *rig) every(seconds int, act func()) {
	for range seconds {
		r.pass(time.Second)
		act()
	}
}

func (r *rig) work() { r.Activity(1) }

// expect checks the log since it was last checked.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	r.pass(time.Microsecond)
	r.mu.Lock()
	defer r.mu.Unlock()
	assert.Equal(r.t, want, r.log)
	r.log = nil
}
