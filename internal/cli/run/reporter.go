package run

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// lastWordPatience is all that a collector can delay the exit by.
const lastWordPatience = 250 * time.Millisecond

// reporter keeps a collector told of the job, whenever there is one.
type reporter struct {
	config *Config
	notes  *notes
	// tripped is true while an operator holds the job's restarts back.
	tripped atomic.Bool
	news    chan struct{}
	ended   chan int
	done    chan struct{}

	// collector is nil until the job is registered with one.
	collector *client.Client
	// faults counts those that this collector knows of.
	faults             uint64
	registered, warned bool
}

func newReporter(config *Config, notes *notes) *reporter {
	return &reporter{config: config, notes: notes, news: make(chan struct{}, 1), ended: make(chan int, 1), done: make(chan struct{})}
}

func (r *reporter) start(ctx context.Context, target *watchdog.Target) {
	go func() {
		defer close(r.done)
		for {
			r.report(ctx, target)
			select {
			case <-time.After(r.config.poll()):
			case <-r.news:
			case status := <-r.ended:
				if r.collector != nil {
					_ = r.beat(ctx, target)
					_ = r.collector.Finish(ctx, r.config.ID, status) // Otherwise it sees this process end.
				}
				return
			}
		}
	}()
}

// hurry has the next report made now.
func (r *reporter) hurry() {
	select {
	case r.news <- struct{}{}:
	default:
	}
}

// finish may be called for a job that never started, and so has no reporter.
func (r *reporter) finish(status int) {
	if r == nil {
		return
	}
	r.ended <- status
	select {
	case <-r.done:
	case <-time.After(lastWordPatience):
	}
}

func (r *reporter) report(ctx context.Context, target *watchdog.Target) {
	if r.collector != nil {
		if r.beat(ctx, target) == nil {
			return
		}
		r.collector.Close()
		r.collector = nil
	}
	err := r.register(ctx)
	if err == nil {
		err = r.beat(ctx, target)
	}
	_, refused := errors.AsType[*client.Error](err)
	if err != nil && !r.warned && (refused || r.config.SocketNamed) {
		r.warned = true
		r.notes.add("It is watched without a collector for now: %v.", err)
	}
}

func (r *reporter) register(ctx context.Context) error {
	socket, err := r.config.Sockets.First(ctx)
	if err != nil {
		return err
	}
	collector := client.New(socket)
	registration := client.Registration{StallTimeout: client.Duration(r.config.StallTimeout), StartupGrace: new(r.quiet()), Self: true}
	err = collector.Register(ctx, r.config.ID, registration)
	if refusal, ok := errors.AsType[*client.Error](err); ok && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusForbidden) {
		// The collector may be kept from seeing this user's processes.
		registration.Self = false
		err = collector.Register(ctx, r.config.ID, registration)
	}
	if err == nil && !r.registered {
		// The first total is only a baseline. To a collector that remembers a stall, this one would be a recovery.
		_, err = collector.Heartbeat(ctx, r.config.ID, client.Heartbeat{Progress: new(uint64(0))})
	}
	if err != nil {
		collector.Close()
		return err
	}
	r.collector, r.faults, r.registered = collector, 0, true
	return nil
}

// quiet outlasts the next few reports. The watchdog here is the one judge of a stall, since only it knows what excuses one.
func (r *reporter) quiet() client.Duration {
	return client.Duration(4*r.config.poll() + 10*time.Second)
}

func (r *reporter) beat(ctx context.Context, target *watchdog.Target) error {
	stats := target.Stats()
	beat := client.Heartbeat{Progress: &stats.Progress, Pending: new(stats.State != watchdog.StateUnknown), QuietFor: new(r.quiet())}
	if stats.Faults > r.faults && stats.Fault != nil {
		beat.Error = &stats.Fault.Kind
	}
	breaker, err := r.collector.Heartbeat(ctx, r.config.ID, beat)
	if err == nil {
		r.faults = stats.Faults
		r.tripped.Store(breaker.Tripped)
	}
	return err
}
