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

// fixture is one target of a watchdog on fake time, with a log of its events and restarts.
type fixture struct {
	*Target
	t        *testing.T
	watchdog *Watchdog
	began    time.Time
	saved    atomic.Pointer[Memory]

	mu        sync.Mutex
	status    Status
	statusErr error
	onRestart func(*Status) error
	log       []string
	events    []Event
}

type fixtureOptions struct {
	Policy
	hasStatus, hasRestart bool
	status                Status
	saved                 Memory
}

func withFixture(t *testing.T, options fixtureOptions, test func(t *testing.T, f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t, began: time.Now(), status: options.status}
		f.watchdog = New(WithJournal(func(entry Entry) { f.saved.Store(&entry.Memory) }))
		defer f.watchdog.Close()
		f.watchdog.Subscribe(f.record)
		config := Config{ID: "job", Policy: options.Policy, Memory: options.saved}
		if options.hasStatus {
			config.Status = f.poll
		}
		if options.hasRestart {
			config.Restart = f.restart
		}
		var err error
		f.Target, err = f.watchdog.Register(config)
		require.NoError(t, err)
		synctest.Wait()
		test(t, f)
	})
}

func (f *fixture) poll(context.Context) (Status, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.status, f.statusErr
}

func (f *fixture) restart(_ context.Context, attempt *Attempt) error {
	// Let earlier events reach the log first.
	time.Sleep(time.Nanosecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.appendLog(time.Now(), fmt.Sprint("restart ", attempt.Number))
	if f.onRestart == nil {
		return nil
	}
	return f.onRestart(&f.status)
}

func (f *fixture) record(event Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if event.Kind == EventRestart {
		return // The restart callback has already logged it.
	}
	f.events = append(f.events, event)
	switch event.Kind {
	case EventBreaker:
		f.appendLog(event.Time, "breaker "+event.Breaker.String())
	case EventFinished:
		f.appendLog(event.Time, "finished")
	default:
		f.appendLog(event.Time, event.Kind.String()+" "+event.Fault.Kind.String())
	}
}

func (f *fixture) appendLog(at time.Time, what string) {
	f.log = append(f.log, fmt.Sprint(at.Sub(f.began).Round(time.Millisecond), " ", what))
}

// set runs change under the lock, to change what the callbacks return.
func (f *fixture) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (*fixture) advanceTime(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// everySecond advances the time by one second and calls act, the given number of times.
func (f *fixture) everySecond(seconds int, act func()) {
	for range seconds {
		f.advanceTime(time.Second)
		act()
	}
}

func (f *fixture) reportProgress() { f.Activity(1) }

// expect checks the log entries since the previous call.
func (f *fixture) expect(want ...string) {
	f.t.Helper()
	f.advanceTime(time.Microsecond)
	f.mu.Lock()
	defer f.mu.Unlock()
	assert.Equal(f.t, want, f.log)
	f.log = nil
}
