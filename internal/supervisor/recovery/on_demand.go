package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// ErrRefused means that no step was run.
var ErrRefused = errors.New("recovery was refused")

// Recover runs the steps for an operator, whatever the GPU's verdict. If ctx ends, the current step still finishes.
func (m *Manager) Recover(ctx context.Context, gpu *device.Snapshot, request client.RecoveryRequest) (client.Recovery, error) {
	steps := slices.DeleteFunc(m.steps(), func(s step) bool { return request.Step != nil && s.name != *request.Step })
	switch label := inventory.Label(&gpu.Identity); {
	case gpu.Parent != "":
		return client.Recovery{}, fmt.Errorf("%w: %s is a MIG instance: give its GPU, %s", ErrRefused, label, gpu.Parent)
	case !m.isResettable(gpu) || gpu.PCIAddress == "":
		return client.Recovery{}, fmt.Errorf("%w: %s cannot be reset: give an NVIDIA GPU that has a PCI address", ErrRefused, label)
	case len(steps) == 0:
		return client.Recovery{}, fmt.Errorf("%w: the %v step has no command: set health.recovery.%[2]v in the collector's configuration", ErrRefused, *request.Step)
	}

	m.stepping.Lock()
	defer m.stepping.Unlock()
	var outcome client.Recovery
	for _, step := range steps {
		if err := m.refusal(ctx, gpu.ID, step); err != nil {
			if len(outcome.Steps) == 0 {
				return outcome, fmt.Errorf("%w: %w", ErrRefused, err)
			}
			outcome.Steps = append(outcome.Steps, client.StepResult{Step: step.name, Error: "it was not run, because " + err.Error()})
			break
		}
		result := client.StepResult{Step: step.name}
		attempt := watchdog.Attempt{Number: len(outcome.Steps) + 1}
		if err := m.runAndVerify(m.running, gpu.ID, step, &attempt, isUnfit); err != nil {
			result.Error = err.Error()
		}
		result.Command = attempt.Command
		m.announce(gpu.ID, &result, attempt.Number, len(steps))
		outcome.Steps = append(outcome.Steps, result)
		outcome.Recovered = result.Error == ""
		outcome.Device = *cmp.Or(find(m.Devices.Latest().Snapshots, gpu.ID), gpu)
		if !resetMayHelp(&outcome.Device) {
			break
		}
	}
	return outcome, nil
}

func isUnfit(s *device.Snapshot) bool {
	return s.Fault.State >= device.StateDegraded || s.Fault.Action == device.ActionResetDevice
}

func resetMayHelp(s *device.Snapshot) bool {
	return isUnfit(s) && s.Fault.Reason != device.ReasonTestFailed && s.Fault.Reason != device.ReasonRecurring
}

// refusal returns why a step must not run now, or nil.
func (m *Manager) refusal(ctx context.Context, id string, step step) error {
	latest := m.Devices.Latest()
	gpu := find(latest.Snapshots, id)
	switch {
	case gpu == nil:
		return errors.New("the GPU is no longer listed")
	case isPaused(latest):
		return errors.New("monitoring is paused: run 'devicehealth resume' first")
	case gpu.Availability == device.AvailabilityUnknown:
		return fmt.Errorf("the collector cannot read %s: %s", inventory.Label(&gpu.Identity), gpu.Message)
	}
	if reason := cmp.Or(m.allocationReason(latest.Snapshots, id, step), m.reasonToWait(ctx, gpu, step)); reason != "" {
		return fmt.Errorf("%s, so the %v step could end a job", reason, step.name)
	}
	return cmp.Or(ctx.Err(), m.running.Err())
}

// allocationReason names a job that has a GPU which the step affects, even if it has not opened that GPU yet.
// Automatic steps ignore such jobs, because a target that was stopped for the reset keeps its allocation.
func (m *Manager) allocationReason(snapshots []device.Snapshot, id string, step step) string {
	for i := range snapshots {
		s := &snapshots[i]
		affected := s.ID == id || s.Parent == id || (step.wholeNode && m.Drivers[s.Backend] != "")
		switch label := inventory.Label(&s.Identity); {
		case !affected, len(step.command) == 0:
		case len(s.SlurmJobs) > 0:
			return fmt.Sprintf("%s is allocated to Slurm job %s", label, s.SlurmJobs[0].ID)
		case len(s.Allocations) > 0:
			return fmt.Sprintf("%s is allocated to the pod %s/%s", label, s.Allocations[0].Namespace, s.Allocations[0].Pod)
		}
	}
	return ""
}

// announce sends the event that an automatic step has.
func (m *Manager) announce(id string, result *client.StepResult, number, count int) {
	e := &watchdog.Event{
		Kind: watchdog.EventRestart, Target: state.RecoveryPrefix + id, Time: time.Now(), Attempts: number, MaxAttempts: count, Command: result.Command,
		Fault: watchdog.Fault{Kind: watchdog.FaultDeviceError, Device: id, Detail: fmt.Sprintf("an operator asked for the %v step", result.Step)},
	}
	if result.Error != "" {
		e.Detail = fmt.Sprintf("the %v step failed: %s", result.Step, result.Error)
	}
	m.SendEvent(e)
}
