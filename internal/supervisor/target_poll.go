package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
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
var errDevicesNotRead = fmt.Errorf("the target's devices have not been read, so %w", errNotKnownYet)

// Poll implements [Workload].
func (t *target) Poll(status *watchdog.Status) error {
	if t.pausedForShutdown() {
		return errHostShutdown
	}
	t.runner.Trim()
	devices := t.pollDevices()
	status.Device = suspectDevice(devices)
	apiErr := t.checkAPI()
	status.HeartbeatUnknown = apiErr != nil
	err := t.pollProcess(status)
	if _, usable := errors.AsType[partialError](err); err != nil && !usable {
		return err
	}
	if status.Liveness == watchdog.Running && !status.LivenessUnknown {
		if status.Fault == nil {
			status.Fault = t.newDeviceFault(devices)
		}
		if status.Fault == nil && t.awaitsDevices {
			return errDevicesNotRead
		}
	}
	return cmp.Or(err, apiErr)
}

// checkAPI returns a [partialError] if the target sends heartbeats, and the API cannot accept its connection.
func (t *target) checkAPI() error {
	if t.registration == nil && !t.config.NeedsAPI() {
		return nil
	}
	if err := host.CheckCanOpenFile(); err != nil {
		return partialError{fmt.Errorf("cannot receive heartbeats: %w", err)}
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
	var observed host.Observation
	if t.exitUnreported {
		// The exit is reported alone, because the search for a successor may hang.
		t.exitUnreported = false
		t.job.Check()
		return t.describeEnd(&observed, status)
	}
	report := t.takePendingReport()
	if t.process != nil {
		var err error
		observed, err = t.observeProcess(report)
		if err != nil {
			return t.withoutProcess(status, err)
		}
		status.Instance = fmt.Sprint(observed.Generation)
	}
	t.recordExitStatus(observed.ExitStatus)
	if observed.Exited.PID != 0 {
		t.recordExit(observed.Exited, status)
	}
	if observed.Instance.PID != 0 {
		t.recordProcess(observed.Instance, report, status)
		if t.ranks != nil && t.config.StallTimeout > 0 {
			t.ranks.Observe(t.registry.Root, t.process.Members())
		}
	}

	t.mu.Lock()
	ended := t.exitCode != nil || (t.process == nil && t.config.Kind == KindJob && !t.running)
	t.mu.Unlock()
	switch {
	case ended || (t.process != nil && observed.Instance.PID == 0):
		return t.describeEnd(&observed, status)
	case observed.Suspended:
		status.Liveness = watchdog.Stopped
	}
	if observed.PIDFileError != nil {
		return partialError{observed.PIDFileError}
	}
	return nil
}

func (t *target) observeProcess(report pendingReport) (host.Observation, error) {
	if t.registration != nil {
		return t.process.Poll(time.Time{})
	}
	defer t.registry.listIfHung()()
	return t.process.Poll(t.oldestUsableScan(report))
}

// withoutProcess lets a service's other evidence count while its process is hidden, or its pid file hangs.
// That does not apply to a job, which may have finished, or after an exit, which stands until a new process is found.
func (t *target) withoutProcess(status *watchdog.Status, err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.config.Kind == KindService && t.exitObservedAt.IsZero() && (errors.Is(err, host.ErrHung) || errors.Is(err, os.ErrPermission)) {
		status.LivenessUnknown = true
		return partialError{err}
	}
	return err
}

// oldestUsableScan returns the time after which a search for the target's process must have begun. Most polls
// share a scan that is up to one poll interval old, so that the number of scans does not grow with the targets.
func (t *target) oldestUsableScan(report pendingReport) time.Time {
	stats := t.job.Stats()
	justRestarted := stats.Restarts != t.restartsAtLastPoll
	t.restartsAtLastPoll = stats.Restarts
	switch {
	case justRestarted || report != (pendingReport{}):
		return time.Now()
	// A postponed restart is due again at every poll.
	case t.job.DecisionDue() && (stats.State != watchdog.StateFaulted || t.breakerOrDeviceProblem() == ""):
		return time.Now().Add(-recentScanAge)
	default:
		return time.Now().Add(-t.job.pollInterval)
	}
}

// recordProcess records a running process, and applies any report that it sent before this poll found it.
func (t *target) recordProcess(process host.Instance, report pendingReport, status *watchdog.Status) {
	restarts := t.job.Stats().Restarts
	t.mu.Lock()
	defer t.mu.Unlock()
	if process != t.lastProcess {
		status.Successor = t.lastProcess.PID != 0
		t.lastProcess = process
		t.exitObservedAt = time.Time{}
		t.exitCode = nil
		t.exitStatus = host.ExitStatus{}
		t.exitStatusStored = false
		t.oomKill = nil
		t.restartsBeforeProcess = restarts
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
