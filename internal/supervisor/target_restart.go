package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	gpuPollInterval  = 250 * time.Millisecond
	exitPollInterval = 50 * time.Millisecond
)

// RestartBlocker implements [Workload].
func (t *target) RestartBlocker() string {
	// The attempt is stored before it begins, so that it counts even if it kills the collector.
	// The checks come afterwards, because the write can be slow.
	t.registry.Store.Flush(state.FlushTimeoutBeforeAction)
	if t.mustStopForRecovery() {
		// Start checks the devices again, and postpones the rest.
		return ""
	}
	return t.breakerOrDeviceProblem()
}

// mustStopForRecovery reports whether the recovery of one of the target's GPUs may be waiting for the target's processes to end.
func (t *target) mustStopForRecovery() bool {
	t.mu.Lock()
	halted := t.halted
	t.mu.Unlock()
	if halted || !t.config.stops() || t.job.Breaker().State == watchdog.BreakerOpen {
		return false
	}
	gpus, _ := selectGPUs(t.config.Devices, t.registry.Devices.Latest().Snapshots)
	return slices.ContainsFunc(gpus, func(gpu *device.Snapshot) bool {
		// The parent of a MIG instance is what gets reset.
		recovery, found := t.registry.Watchdog.Target("", state.RecoveryPrefix+cmp.Or(gpu.Parent, gpu.ID))
		if !found || gpu.Fault.State != device.StateFailed {
			return false
		}
		stats := recovery.Stats()
		return stats.Fault != nil && stats.State != watchdog.StateFailed && !stats.Breaker.Tripped
	})
}

func (t *target) breakerOrDeviceProblem() string {
	if t.job.Breaker().State == watchdog.BreakerOpen {
		return "the breaker is open"
	}
	return deviceProblem(t.config.Devices, t.registry.Devices.Latest())
}

// Stop implements [Workload].
func (t *target) Stop(ctx context.Context) ([]int32, error) {
	if !t.config.stops() {
		return nil, nil
	}
	return t.process.Stop(ctx, t.config.Restart.Get().StopTimeout)
}

// Start implements [Workload].
func (t *target) Start(ctx context.Context, attempt *watchdog.Attempt, stopped []int32) error {
	config := t.config.Restart.Get()
	err := t.waitUntilGPUsReleased(ctx, stopped, config.Timeout)
	if config.Stop {
		// The stop and the wait can take minutes, so the checks are repeated.
		if reason := t.breakerOrDeviceProblem(); reason != "" {
			t.recordHalted()
			return postponed(reason)
		}
	}
	if err != nil || len(config.Command) == 0 {
		return err
	}
	t.mu.Lock()
	old := t.lastProcess
	t.mu.Unlock()
	attempt.Command, err = t.runner.Run(ctx, config.Command, config.Timeout)
	if err == nil && t.process != nil {
		t.waitForExit(ctx, old, config.StopTimeout)
	}
	return err
}

// waitForExit gives a process time to exit after a command that only asked it to. What it prints meanwhile is no
// recovery. If it is still running after the timeout, the command may have fixed it without replacing it.
func (t *target) waitForExit(ctx context.Context, process host.Instance, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		if current, err := t.registry.Root.Instance(process.PID); err != nil || current != process {
			return
		}
		select {
		case <-time.After(exitPollInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (t *target) recordHalted() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.halted = true
	t.updateStored(func(stored *state.Target) { stored.Halted = true })
}

// waitUntilGPUsReleased waits until the driver no longer lists the stopped processes.
// Until then their GPU memory is not free, and a new process would run out of memory.
func (t *target) waitUntilGPUsReleased(ctx context.Context, pids []int32, timeout time.Duration) error {
	if len(pids) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var stillHeld error
	for {
		occupants, err := t.registry.Devices.Occupants(ctx)
		if err != nil {
			// A driver that does not answer is not evidence that a GPU is still held.
			return stillHeld
		}
		stillHeld = nil
		for id, holders := range occupants {
			if i := slices.IndexFunc(holders, func(pid int32) bool { return slices.Contains(pids, pid) }); i >= 0 {
				stillHeld = fmt.Errorf("process %d still holds %s after %v", holders[i], id, timeout)
			}
		}
		if stillHeld == nil {
			return nil
		}
		select {
		case <-time.After(gpuPollInterval):
		case <-ctx.Done():
			return stillHeld
		}
	}
}
