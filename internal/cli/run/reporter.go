package run

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// finalReportTimeout is the longest time by which a collector can delay the exit.
const finalReportTimeout = 250 * time.Millisecond

// reporter sends the job's progress, faults and exit status to a collector, whenever one is running.
type reporter struct {
	config   *Config
	messages *messages
	// interval is the time between reports.
	interval time.Duration
	// tripped is true while an operator has tripped the job's breaker at the collector.
	tripped atomic.Bool
	wake    chan struct{}
	ended   chan int
	// done is nil until start is called.
	done chan struct{}

	// collector is nil until the job is registered with one.
	collector *client.Client
	// faults counts the faults that have been sent to this collector.
	faults uint64
	// baselineSent is true once any collector has received the initial progress of 0.
	baselineSent bool
	warned       bool
}

func newReporter(config *Config, messages *messages) *reporter {
	return &reporter{
		config: config, messages: messages, interval: supervisor.PollInterval(config.StallTimeout),
		wake: make(chan struct{}, 1), ended: make(chan int, 1),
	}
}

func (r *reporter) start(ctx context.Context, target *watchdog.Target) {
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		for {
			r.report(ctx, target)
			select {
			case <-time.After(r.interval):
			case <-r.wake:
			case status := <-r.ended:
				if r.collector != nil {
					_ = r.sendHeartbeat(ctx, target)
					_ = r.collector.Finish(ctx, r.config.ID, status) // If this fails, the collector still sees this process exit.
				}
				return
			}
		}
	}()
}

// reportNow sends the next report without waiting for the interval.
func (r *reporter) reportNow() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// finish sends the exit status. It does nothing if the reporter was not started.
func (r *reporter) finish(status int) {
	if r.done == nil {
		return
	}
	r.ended <- status
	select {
	case <-r.done:
	case <-time.After(finalReportTimeout):
	}
}

func (r *reporter) report(ctx context.Context, target *watchdog.Target) {
	if r.collector != nil {
		if err := r.sendHeartbeat(ctx, target); err == nil {
			return
		}
		r.collector.Close()
		r.collector = nil
	}
	err := r.register(ctx)
	if err == nil {
		err = r.sendHeartbeat(ctx, target)
	}
	_, refused := errors.AsType[*client.Error](err)
	if err != nil && !r.warned && (refused || r.config.SocketNamed) {
		r.warned = true
		r.messages.printf("Cannot report to a collector, so the command is watched only locally for now: %v.", err)
	}
}

func (r *reporter) register(ctx context.Context) error {
	socket, err := r.config.Sockets.First(ctx)
	if err != nil {
		return err
	}
	collector := client.New(socket)
	registration := client.Registration{StallTimeout: client.Duration(r.config.StallTimeout), StartupGrace: new(r.quietPeriod()), Self: true}
	err = collector.Register(ctx, r.config.ID, registration)
	if refusal, ok := errors.AsType[*client.Error](err); ok && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusForbidden) {
		// The collector may not be allowed to see this user's processes.
		registration.Self = false
		err = collector.Register(ctx, r.config.ID, registration)
	}
	if err == nil && !r.baselineSent {
		// The first total is only a baseline. It is sent once: a collector with a stored stall would take a later 0 for a recovery.
		_, err = collector.Heartbeat(ctx, r.config.ID, client.Heartbeat{Progress: new(uint64(0))})
	}
	if err != nil {
		collector.Close()
		return err
	}
	r.collector = collector
	r.faults = 0
	r.baselineSent = true
	return nil
}

// quietPeriod covers the next few reports, so that the collector does not detect stalls itself.
// Only the local watchdog can see that the command is suspended or that its output is blocked.
func (r *reporter) quietPeriod() client.Duration {
	return client.Duration(4*r.interval + 10*time.Second)
}

func (r *reporter) sendHeartbeat(ctx context.Context, target *watchdog.Target) error {
	stats := target.Stats()
	beat := client.Heartbeat{Progress: &stats.Progress, Pending: new(stats.State != watchdog.StateUnknown), QuietFor: new(r.quietPeriod())}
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
