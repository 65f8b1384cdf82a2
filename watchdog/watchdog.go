package watchdog

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Errors of [Watchdog.Register].
var (
	ErrClosed    = errors.New("the watchdog is closed")
	ErrDuplicate = errors.New("the id is already registered")
)

// closeTimeout is how long Close waits for callbacks that ignore their context.
const closeTimeout = 500 * time.Millisecond

// Watchdog watches targets. It runs no goroutine while nothing happens.
type Watchdog struct {
	epoch   time.Time
	journal func(Entry)

	mu      sync.Mutex
	targets map[key]*Target
	closed  bool

	subscribers subscribers
	// running counts the callbacks in progress.
	running          sync.WaitGroup
	closeOnce        sync.Once
	faults, restarts atomic.Uint64
}

type key struct{ scope, id string }

func (c *targetConfig) key() key { return key{c.Scope, c.ID} }

// Option configures a new watchdog.
type Option func(*Watchdog)

// New returns a watchdog with no targets.
func New(options ...Option) *Watchdog {
	w := &Watchdog{epoch: time.Now(), targets: map[key]*Target{}}
	for _, option := range options {
		option(w)
	}
	return w
}

// Register starts watching a target.
func (w *Watchdog) Register(config Config) (*Target, error) {
	if config.ID == "" {
		return nil, errors.New("a target needs an id")
	}
	t, err := w.add(config)
	if err != nil {
		return nil, fmt.Errorf("target %q: %w", config.ID, err)
	}
	t.wake()
	return t, nil
}

func (w *Watchdog) add(config Config) (*Target, error) {
	policy, err := config.Policy.resolve()
	if err != nil {
		return nil, err
	}
	kept := targetConfig{ID: config.ID, Scope: config.Scope, SlurmJobID: config.SlurmJobID, MayEnd: config.MayEnd, Status: config.Status, Restart: config.Restart}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.closed:
		return nil, ErrClosed
	case w.targets[kept.key()] != nil:
		return nil, ErrDuplicate
	}
	now := w.now()
	t := &Target{watchdog: w, config: kept, wakeAt: never, registeredAt: now}
	t.machine = newMachine(now, policy, config.Status != nil, config.Restart != nil)
	t.machine.restore(now, time.Now(), &config.Memory)
	w.targets[kept.key()] = t
	return t, nil
}

func (w *Watchdog) remove(t *Target) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.targets[t.config.key()] == t {
		delete(w.targets, t.config.key())
	}
}

// Target finds a target by its scope, which may be empty, and its id.
func (w *Watchdog) Target(scope, id string) (*Target, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t, ok := w.targets[key{scope, id}]
	return t, ok
}

// Stats returns the watchdog's totals, and the statistics of each target sorted by scope and id.
func (w *Watchdog) Stats() (Stats, []TargetStats) {
	each := slices.AppendSeq([]TargetStats{}, w.Each())
	return w.sum(slices.Values(each)), each
}

// Totals returns only the totals of [Watchdog.Stats].
func (w *Watchdog) Totals() Stats { return w.sum(statsOf(w.all())) }

// Each yields the statistics of each target, sorted by scope and id. It reads one target at a time, so it needs little memory.
func (w *Watchdog) Each() iter.Seq[TargetStats] { return statsOf(sorted(w.all())) }

// EachInScope is like [Watchdog.Each], for the targets of one scope.
func (w *Watchdog) EachInScope(scope string) iter.Seq[TargetStats] {
	return statsOf(sorted(slices.DeleteFunc(w.all(), func(t *Target) bool { return t.config.Scope != scope })))
}

func (w *Watchdog) sum(each iter.Seq[TargetStats]) Stats {
	total := Stats{
		Started:       w.epoch,
		Faults:        w.faults.Load(),
		Restarts:      w.restarts.Load(),
		DroppedEvents: w.subscribers.dropped.Load(),
	}
	for target := range each {
		total.add(&target)
	}
	return total
}

func sorted(targets []*Target) []*Target {
	slices.SortFunc(targets, func(a, b *Target) int {
		return cmp.Or(strings.Compare(a.config.Scope, b.config.Scope), strings.Compare(a.config.ID, b.config.ID))
	})
	return targets
}

func statsOf(targets []*Target) iter.Seq[TargetStats] {
	return func(yield func(TargetStats) bool) {
		for _, t := range targets {
			if !yield(t.Stats()) {
				return
			}
		}
	}
}

// Subscribe calls handle with every later event, one at a time and in order, until cancel is called. A handler
// that blocks or panics does not delay any target or other subscriber.
func (w *Watchdog) Subscribe(handle func(Event)) (cancel func()) {
	return w.subscribers.add(handle)
}

// Close unregisters every target, and gives callbacks and subscribers half a
// second to finish. It may be called more than once.
func (w *Watchdog) Close() {
	w.closeOnce.Do(func() {
		w.mu.Lock()
		w.closed = true
		w.mu.Unlock()
		for _, t := range w.all() {
			t.Unregister()
		}
		finished := make(chan struct{})
		go func() {
			w.running.Wait()
			close(finished)
		}()
		select {
		case <-finished:
		case <-time.After(closeTimeout):
		}
	})
}

func (w *Watchdog) all() []*Target {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.AppendSeq(make([]*Target, 0, len(w.targets)), maps.Values(w.targets))
}

func (w *Watchdog) now() instant { return time.Since(w.epoch) }

func (w *Watchdog) publish(event *Event) {
	if event.Kind == EventFault {
		w.faults.Add(1)
	}
	w.subscribers.publish(event, &w.running)
}
