package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// hangsBeforeIsolation is how many hangs in one pass over the devices make the runner read each remaining
// device alone. Otherwise eight hung GPUs would be found one timeout after another.
const hangsBeforeIsolation = 2

// probePolicy never gives up. Its timeouts are off because the runner has the deadlines. It forgets
// restarts quickly, so that a GPU which kills the probe does not delay the reading of the others.
var probePolicy = watchdog.Policy{
	StallTimeout:     watchdog.Off,
	HeartbeatTimeout: watchdog.Off,
	MaxAttempts:      watchdog.Off,
	RestartDelay:     10 * time.Millisecond,
	MaxRestartDelay:  30 * time.Second,
	ForgetAfter:      5 * time.Second,
	Breaker:          watchdog.BreakerPolicy{Failures: watchdog.Off},
}

var probeFaultKinds = map[backend.ProbeFault]watchdog.FaultKind{
	backend.ProbeCrashed: watchdog.FaultCrash,
	backend.ProbeHung:    watchdog.FaultHeartbeatFailure,
}

// batches is the state of a backend's shared probe.
type batches struct {
	// target is the probe in the watchdog. It is nil on a host that has no driver.
	target *watchdog.Target
	// restarting is true from a failure of the probe until the watchdog allows the next.
	restarting bool
	// ready is true from a read that worked until the probe ends.
	ready bool
	// hangs counts the hangs since a batch last ran to its end.
	hangs int
	// lastAnswer is the time, by the worker's clock, from which the next device to hang counts as silent.
	lastAnswer time.Duration
	// startedAt is when the last batch began, by the worker's clock.
	startedAt time.Duration
	// duration is how long the last complete batch took, or how long the current one has taken if that is longer.
	duration time.Duration
	// pidQueries wait for a batch that starts after them.
	pidQueries []pidQuery
}

// pidQuery receives the pids on each device by its id. It is closed with no answer if they cannot be listed.
type pidQuery chan map[string][]int32

// readBatch reads every slot that is not quarantined through the shared probe.
func (w *worker) readBatch(queries []pidQuery) {
	w.mu.Lock()
	var slots []*slot
	var sources []*backend.Slot
	for _, s := range w.devices.slots {
		if !s.quarantined && !s.excluded {
			slots = append(slots, s)
			sources = append(sources, s.source)
		}
	}
	w.batches.startedAt = w.clock.now()
	// Only the timeouts of earlier hangs count as silence, and not the time spent starting probes.
	w.batches.lastAnswer = max(w.batches.lastAnswer, w.batches.startedAt-time.Duration(w.batches.hangs)*w.settings.Timeout)
	w.mu.Unlock()

	w.probe.StartBatch(sources, len(queries) > 0)
	pids := map[string][]int32{}
	for i := range slots {
		if !w.readNext(slots[i:], pids) {
			return
		}
	}
	for _, query := range queries {
		query <- pids
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches.hangs = 0
	w.batches.target.Activity(1)
	w.setBatchDuration(w.clock.now() - w.batches.startedAt)
}

// readNext reads the first of a batch's remaining slots, and reports whether the batch goes on.
func (w *worker) readNext(remaining []*slot, pids map[string][]int32) bool {
	s := remaining[0]
	w.mu.Lock()
	c := w.startCall(callBatch, s)
	w.mu.Unlock()
	if c == nil {
		return false
	}
	reading, err := w.probe.ReadNext(c.ctx, c)

	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case !w.endCall(c):
		return false
	case errors.Is(err, backend.ErrSkipped):
	case err != nil:
		w.batchFailed(c, asFailure(err), remaining)
		return false
	default:
		w.batches.lastAnswer = w.clock.now()
		w.slotAnswered(c, &reading)
		if reading.PIDs != nil && !s.excluded {
			pids[s.identity.ID] = reading.PIDs
		}
	}
	return true
}

// batchFailed quarantines the device that the failure blames.
func (w *worker) batchFailed(c *call, failure *backend.Failure, remaining []*slot) {
	blamed := slices.IndexFunc(remaining, func(s *slot) bool { return s.source == failure.Slot })
	if blamed < 0 {
		w.backendFailed(c, failure)
		return
	}
	remaining[blamed].quarantined = true
	w.slotFailed(remaining[blamed], failure.Outage, w.batches.lastAnswer)
	w.probeFailed(c, failure)
	if failure.Probe == backend.ProbeHung {
		w.batches.hangs++
	}
	if w.batches.hangs < hangsBeforeIsolation {
		return
	}
	for _, s := range remaining[blamed+1:] {
		s.quarantined = true
		s.silentSince = w.batches.lastAnswer
		s.retry.schedule(0)
	}
}

// watchProbe makes a shared probe a target of the watchdog, once it has shown that the host has a driver.
// The call is the one that started it, and so has the time that a start may take.
func (w *worker) watchProbe(start *call) {
	if w.probe == nil || w.batches.target != nil {
		return
	}
	policy := probePolicy
	policy.StartupGrace = start.longestLimit
	var err error
	w.batches.target, err = w.settings.Watchdog.Register(watchdog.Config{
		ID:      "probe/" + w.description.Name.String(),
		Policy:  policy,
		Restart: w.restartProbe,
	})
	if err != nil {
		w.settings.Logger.DPanic("The watchdog refused to watch the probe", zap.Error(err))
	}
}

// probeFailed stops the reads until the watchdog allows the next probe.
func (w *worker) probeFailed(c *call, failure *backend.Failure) {
	fault := watchdog.Fault{Kind: probeFaultKinds[failure.Probe], Detail: failure.Detail}
	for _, s := range w.devices.slots {
		if s.source == failure.Slot {
			fault.Device = s.identity.ID
		}
	}
	w.watchProbe(c)
	w.batches.ready = false
	w.batches.restarting = true
	w.batches.target.Fail(fault)
}

func (w *worker) restartProbe(context.Context, *watchdog.Attempt) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.batches.restarting = false
	w.ReadNow()
	return nil
}

// queryPIDs asks for a batch that lists the processes on each device.
func (w *worker) queryPIDs() pidQuery {
	w.mu.Lock()
	defer w.mu.Unlock()
	query := make(pidQuery, 1)
	// Starting a probe can take a minute, which the caller should not wait for.
	if !w.batches.ready || w.suspended {
		close(query)
		return query
	}
	w.batches.pidQueries = append(w.batches.pidQueries, query)
	w.ReadNow()
	return query
}

func (w *worker) takePIDQueries() []pidQuery {
	w.mu.Lock()
	defer w.mu.Unlock()
	queries := w.batches.pidQueries
	w.batches.pidQueries = nil
	return queries
}
