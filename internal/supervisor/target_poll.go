package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// recentScanAge is the maximum age of a process scan that a fault or a restart is based on.
// It is not zero, so that targets whose deadlines coincide share one scan.
const recentScanAge = 100 * time.Millisecond

// errDevicesNotRead keeps a target with a stored device fault from recovering only because the collector has restarted.
var errDevicesNotRead = errors.New("the target's devices have not been read yet")

// Poll implements [Workload].
func (t *target) Poll(status *watchdog.Status) error {
	t.runner.Trim()
	devices := t.pollDevices()
	status.Device = suspectDevice(devices)
	if err := t.pollProcess(status); err != nil {
		return err
	}
	if status.Liveness != watchdog.Running {
		return nil
	}
	if status.Fault == nil {
		status.Fault = t.newDeviceFault(devices)
	}
	if status.Fault == nil && t.awaitsDevices {
		return errDevicesNotRead
	}
	return nil
}

// pollDevices returns the latest snapshots of the target's devices.
func (t *target) pollDevices() []*device.Snapshot {
	if len(t.config.Devices) == 0 {
		return nil
	}
	if t.awaitsDevices {
		select {
		case <-t.registry.Devices.Known():
			t.awaitsDevices = false
		default:
		}
	}
	devices, _ := selectGPUs(t.config.Devices, t.registry.Devices.Latest().Snapshots)
	if len(devices) > 0 {
		t.awaitsDevices = false
	}
	return devices
}

// newDeviceFault returns a fault once for each process and each failure of a device that it uses.
// A silent device is not a fault, because real drivers block for a while and then recover.
func (t *target) newDeviceFault(devices []*device.Snapshot) *watchdog.Fault {
	for _, d := range devices {
		if d.Fault.State != device.StateFailed {
			delete(t.reportedDevices, d.ID)
		} else if d.Fault.Reason != device.ReasonSilent && !d.Fault.Replayed && !t.reportedDevices[d.ID] {
			t.reportedDevices[d.ID] = true
			return &watchdog.Fault{Kind: watchdog.FaultDeviceError, Detail: d.Message, Device: d.ID}
		}
	}
	return nil
}

func (t *target) pollProcess(status *watchdog.Status) error {
	report := t.takePendingReport()
	var observed host.Observation
	if t.process != nil {
		var err error
		observed, err = t.process.Poll(t.oldestUsableScan(report))
		if err != nil {
			return err
		}
		status.Instance = fmt.Sprint(observed.Generation)
	}
	if observed.Exited.PID != 0 {
		t.recordExit(observed.Exited.PID, status)
	}
	if observed.Instance.PID != 0 {
		t.recordProcess(observed.Instance, report, status)
	}

	t.mu.Lock()
	exitCode := t.exitCode
	endObserved := t.endObserved
	absent := t.config.Kind == KindJob && !t.running
	t.mu.Unlock()
	if t.process != nil {
		absent = observed.Instance.PID == 0
	}

	switch {
	case exitCode != nil || absent:
		status.Liveness, status.Detail = t.classifyEnd(exitCode)
		status.Remains = observed.OrphansMatch && exitCode == nil && status.Liveness == watchdog.Exited
		status.Succeeded = exitCode != nil && *exitCode == 0
		if status.Liveness == watchdog.Finished && !endObserved {
			status.Detail = ""
		}
	case observed.Suspended:
		status.Liveness = watchdog.Stopped
	}
	return nil
}

// oldestUsableScan returns the time after which a search for the target's process must have begun.
// It is zero for a routine poll, which can share a scan that is up to one poll interval old.
func (t *target) oldestUsableScan(report pendingReport) time.Time {
	if report != (pendingReport{}) {
		return time.Now()
	}
	stats := t.job.Stats()
	graceEnded := stats.State == watchdog.StateStarting && time.Since(stats.Registered) >= t.config.StartupGrace
	mayRestart := t.config.Restart.HasValue() && stats.Breaker.State != watchdog.BreakerOpen &&
		(stats.State == watchdog.StateFaulted || stats.State == watchdog.StateRestarting)
	if graceEnded || mayRestart {
		return time.Now().Add(-recentScanAge)
	}
	return time.Time{}
}

func (t *target) recordExit(pid int32, status *watchdog.Status) {
	t.exitDetail = fmt.Sprintf("process %d exited", pid)
	if t.registry.wasOOMKilled(pid) {
		status.Fault = outOfMemoryFault(pid)
	}
	t.recordEnd(nil)
	// A successor may already be running.
	t.job.Check()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exitObservedAt = time.Now()
}

// recordProcess records a running process, and applies any report that it sent before this poll found it.
func (t *target) recordProcess(process host.Instance, report pendingReport, status *watchdog.Status) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if process != t.lastProcess {
		status.Successor = t.lastProcess.PID != 0
		t.lastProcess = process
		t.exitObservedAt = time.Time{}
		t.exitCode = nil
		t.exitDetail = ""
		t.halted = false
		clear(t.reportedDevices)
		if t.registration == nil {
			t.updateStored(func(stored *state.Target) {
				stored.Process = process
				stored.ExitCode = nil
				stored.Halted = false
			})
		}
	}
	if report != (pendingReport{}) {
		status.Fault = report.fault
		t.exitCode = report.exitCode
		t.updateStored(func(stored *state.Target) { stored.ExitCode = report.exitCode })
	}
}

// classifyEnd decides whether a target that is not running has crashed or finished. Usually only a
// process's parent can read its exit status. So a job has crashed only if it reported a failure,
// or if it was stopped or restarted and has not recovered since.
func (t *target) classifyEnd(exitCode *int) (liveness watchdog.Liveness, detail string) {
	t.mu.Lock()
	halted := t.halted
	t.mu.Unlock()
	switch {
	case exitCode != nil && *exitCode == 0:
		return watchdog.Finished, "exit status 0"
	case exitCode != nil:
		return watchdog.Exited, failedExitDetail(*exitCode)
	case t.config.Kind == KindService || halted || t.job.Stats().Restarted:
		return watchdog.Exited, t.exitDetail
	default:
		return watchdog.Finished, cmp.Or(t.exitDetail, "the job ended") + ", exit status unknown"
	}
}

func failedExitDetail(exitCode int) string {
	return fmt.Sprint("the job reported exit status ", exitCode)
}
