package run

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// finalReportTimeout is the longest time by which a collector can delay the exit.
const finalReportTimeout = 250 * time.Millisecond

const maxUnsentChanges = 64

// reporter sends the job's progress, faults and exit status to a collector, whenever one is running.
type reporter struct {
	config   *Config
	messages *messages
	// interval is the time between reports.
	interval time.Duration
	// tripped is true while an operator has tripped the job's breaker at the collector.
	tripped atomic.Bool
	// changes holds the local watchdog's events that have not been sent yet.
	changes chan watchdog.EventKind
	ended   chan int
	// done is nil until start is called.
	done chan struct{}

	// collector is nil until the job is registered with one.
	collector *client.Client
	// stalled is true from a stall until the recovery from it.
	stalled bool
	// evidence is that of the latest stall. It is sent once, because an older collector refuses it.
	evidence atomic.Pointer[client.Evidence]
	// progress is the total to send. It stands still during a stall, because what a command prints while it is being stopped is no recovery.
	progress uint64
	// baselineSent is true once any collector has received the initial progress of 0.
	baselineSent bool
	warned       bool
}

func newReporter(config *Config, messages *messages) *reporter {
	return &reporter{
		config: config, messages: messages, interval: supervisor.PollInterval(config.StallTimeout),
		changes: make(chan watchdog.EventKind, maxUnsentChanges), ended: make(chan int, 1),
	}
}

func (r *reporter) start(ctx context.Context, target *watchdog.Target) {
	r.done = make(chan struct{})
	go func() {
		defer close(r.done)
		r.report(ctx, target)
		for {
			select {
			case <-time.After(r.interval):
				r.report(ctx, target)
			case change := <-r.changes:
				r.reportChange(ctx, target, change)
			case status := <-r.ended:
				r.reportEnd(ctx, target, status)
				return
			}
		}
	}()
}

// notify has a change sent without waiting for the interval. It never blocks.
func (r *reporter) notify(change watchdog.EventKind) {
	select {
	case r.changes <- change:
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

func (r *reporter) reportChange(ctx context.Context, target *watchdog.Target, change watchdog.EventKind) {
	r.stalled = change != watchdog.EventRecovery
	if r.collector == nil {
		r.report(ctx, target)
		return
	}
	var beat client.Heartbeat
	if change == watchdog.EventRestart {
		beat.Restarted = true
	} else if r.stalled {
		beat.Error = new(watchdog.FaultStall)
	}
	if err := r.sendHeartbeat(ctx, target, beat); err != nil {
		// This also covers an older collector, which refuses to be told of a restart.
		r.disconnect()
		r.report(ctx, target)
	}
}

func (r *reporter) reportEnd(ctx context.Context, target *watchdog.Target, status int) {
	for len(r.changes) > 0 {
		r.reportChange(ctx, target, <-r.changes)
	}
	if r.collector != nil {
		// If these fail, the collector still sees this process exit.
		_ = r.sendHeartbeat(ctx, target, client.Heartbeat{})
		_ = r.collector.Finish(ctx, r.config.ID, status)
	}
}

func (r *reporter) disconnect() {
	r.collector.Close()
	r.collector = nil
}

func (r *reporter) report(ctx context.Context, target *watchdog.Target) {
	if r.collector != nil {
		if err := r.sendHeartbeat(ctx, target, client.Heartbeat{}); err == nil {
			return
		}
		r.disconnect()
	}
	err := r.register(ctx)
	if err == nil {
		var beat client.Heartbeat
		if r.stalled {
			beat.Error = new(watchdog.FaultStall)
		}
		if err = r.sendHeartbeat(ctx, target, beat); err != nil {
			r.disconnect()
		}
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
	registration := client.Registration{StallTimeout: client.Duration(r.config.StallTimeout), StartupGrace: new(r.quietPeriod()), Self: true, SlurmJobID: os.Getenv("SLURM_JOB_ID")}
	err = collector.Register(ctx, r.config.ID, registration)
	refusal, refused := errors.AsType[*client.Error](err)
	if refused && strings.Contains(refusal.Message, "slurm_job_id") {
		// An older collector does not know this key.
		registration.SlurmJobID = ""
		err = collector.Register(ctx, r.config.ID, registration)
		refusal, refused = errors.AsType[*client.Error](err)
	}
	if refused && (refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusForbidden) {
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
	r.baselineSent = true
	return nil
}

// quietPeriod covers the next few reports, so that the collector does not detect stalls itself.
// Only the local watchdog can see that the command is suspended or that its output is blocked.
func (r *reporter) quietPeriod() client.Duration {
	return client.Duration(4*r.interval + 10*time.Second)
}

// sendHeartbeat adds the progress and the pending work to a heartbeat, and sends it.
func (r *reporter) sendHeartbeat(ctx context.Context, target *watchdog.Target, beat client.Heartbeat) error {
	stats := target.Stats()
	if !r.stalled {
		r.progress = stats.Progress
	}
	if beat.Error != nil {
		beat.Evidence = r.evidence.Swap(nil)
	}
	beat.Progress = &r.progress
	beat.Pending = new(stats.State != watchdog.StateUnknown)
	beat.QuietFor = new(r.quietPeriod())
	breaker, err := r.collector.Heartbeat(ctx, r.config.ID, beat)
	if err == nil {
		r.tripped.Store(breaker.Tripped)
	}
	return err
}
