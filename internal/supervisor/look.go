package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// lookMargin is the part of a look's time that is kept back from its sources, to answer in.
const lookMargin = 500 * time.Millisecond

// look is the watchdog's status callback.
func (t *target) look(ctx context.Context) (watchdog.Status, error) {
	<-t.registered
	deadline, _ := ctx.Deadline()
	reading, interrupt := context.WithDeadline(ctx, deadline.Add(-lookMargin))
	defer interrupt()
	t.interrupt.Store(&interrupt)
	t.runner.Trim()

	status := watchdog.Status{Silent: true, Work: watchdog.WorkAsSet}
	var used []*device.Snapshot
	if len(t.config.Devices) > 0 {
		t.awaitsDevices = t.awaitsDevices && !t.devicesKnown()
		used, _ = usedBy(t.config.Devices, t.registry.Devices.Latest().Snapshots)
		t.awaitsDevices = t.awaitsDevices && len(used) == 0
		status.Device = involvedDevice(used)
	}
	err := t.lookAtLiveness(ctx, &status)
	problem := err
	if err == nil && status.Liveness == watchdog.Running {
		problem = t.lookAtSources(reading, &status)
		if status.Fault == nil {
			status.Fault = t.deviceFault(used)
		}
		if status.Fault == nil && t.awaitsDevices {
			err = errDevicesUnread
		}
	} else if status.Remains {
		problem = t.lookAtSources(reading, &status)
	}
	if !errors.Is(reading.Err(), context.Canceled) {
		t.noteUnreadable(problem)
	}
	return status, err
}

func (t *target) lookAtLiveness(ctx context.Context, status *watchdog.Status) error {
	t.mu.Lock()
	early := t.early
	t.early = earlyWord{}
	t.mu.Unlock()

	var sighting host.Sighting
	if t.process != nil {
		var err error
		if sighting, err = t.process.Look(ctx); err != nil {
			return err
		}
	}
	if sighting.Exited.PID != 0 {
		t.exit = fmt.Sprintf("process %d exited", sighting.Exited.PID)
		if t.registry.killedForMemory(sighting.Exited.PID) {
			status.Fault = outOfMemory(sighting.Exited.PID)
		}
		t.end(nil)
		// Its successor may be there already.
		t.watched.Check()
	}

	t.mu.Lock()
	if sighting.Exited.PID != 0 {
		t.exitSeenAt = time.Now()
	} else if sighting.Instance.PID != 0 && sighting.Instance != t.lastSeen {
		status.Successor = t.lastSeen.PID != 0
		clear(t.toldOf)
		t.lastSeen, t.exitSeenAt, t.exitCode, t.exit, t.halted = sighting.Instance, time.Time{}, nil, "", false
		if t.registration == nil {
			t.registry.Store.Record(t.key, func(kept *state.Target) { kept.Process, kept.ExitCode, kept.Halted = sighting.Instance, nil, false })
		}
	}
	if sighting.Instance.PID != 0 && early != (earlyWord{}) {
		status.Fault, t.exitCode = early.fault, early.exitCode
		t.registry.Store.Record(t.key, func(kept *state.Target) { kept.ExitCode = early.exitCode })
	}
	exitCode, endSeen, absent := t.exitCode, t.endSeen, t.config.Kind == KindJob && !t.running
	t.mu.Unlock()
	if t.process != nil {
		absent = sighting.Instance.PID == 0
		status.Instance = fmt.Sprint(sighting.Generation)
	}

	switch {
	case exitCode != nil || absent:
		status.Liveness, status.Detail = t.judgeEnd(exitCode)
		status.Remains = sighting.Remains && exitCode == nil && status.Liveness == watchdog.Exited
		status.Succeeded = exitCode != nil && *exitCode == 0
		if status.Liveness == watchdog.Finished && !endSeen {
			status.Detail = ""
		}
	case sighting.Stopped:
		status.Liveness = watchdog.Stopped
	}
	return nil
}

// judgeEnd says what it means that the target is not running. The kernel seldom
// tells a bystander an exit status, so a job has failed only if it says so, or
// if it was stopped or restarted and has yet to get going.
func (t *target) judgeEnd(exitCode *int) (watchdog.Liveness, string) {
	t.mu.Lock()
	halted := t.halted
	t.mu.Unlock()
	switch {
	case exitCode != nil && *exitCode == 0:
		return watchdog.Finished, "exit status 0"
	case exitCode != nil:
		return watchdog.Exited, fmt.Sprint("it reported exit status ", *exitCode)
	case t.config.Kind == KindService || halted || t.watched.Stats().Restarted:
		return watchdog.Exited, t.exit
	default:
		return watchdog.Finished, cmp.Or(t.exit, "it ended") + ", with an unknown outcome"
	}
}

// errDevicesUnread keeps a start of the collector from passing for the recovery of a target whose device has failed.
var errDevicesUnread = errors.New("its devices have not been read yet")

func (t *target) devicesKnown() bool {
	select {
	case <-t.registry.Devices.Known():
		return true
	default:
		return false
	}
}

// deviceFault tells each process of a target, once, of each failure of a device that it
// uses. Silence is not one, since real drivers block and come back.
func (t *target) deviceFault(used []*device.Snapshot) *watchdog.Fault {
	for _, s := range used {
		if s.Fault.State != device.StateFailed {
			delete(t.toldOf, s.ID)
		} else if s.Fault.Reason != device.ReasonSilent && !s.Fault.Replayed && !t.toldOf[s.ID] {
			t.toldOf[s.ID] = true
			return &watchdog.Fault{Kind: watchdog.FaultDeviceError, Detail: s.Message, Device: s.ID}
		}
	}
	return nil
}

func (t *target) lookAtSources(ctx context.Context, status *watchdog.Status) (problem error) {
	t.health.start(ctx)
	t.progress.start(ctx)
	if t.health != nil {
		status.Silent = t.health.await(ctx).err != nil
	}
	if t.progress == nil {
		return nil
	}
	read := t.progress.await(ctx)
	status.Progress, status.HasProgress, status.Work = read.Total, !errors.Is(read.err, errBlocked), read.Work
	if read.err != nil {
		status.Work = watchdog.WorkUnknown
	}
	return read.err
}

// noteUnreadable warns once that a target is out of sight. A target that is
// starting has often yet to open its port or its log.
func (t *target) noteUnreadable(problem error) {
	switch {
	case problem == nil:
		t.unreadable, t.readAt = false, time.Now()
	case !t.unreadable && time.Since(t.readAt) >= min(t.config.StartupGrace, time.Minute):
		t.unreadable = true
		t.registry.Logger.Warn("A target's source cannot be read, so it cannot be found at fault",
			zap.String("target", t.key.ID), zap.String("problem", problem.Error()))
	}
}
