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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// readPollInterval is how often a step checks whether the device has been read again.
const readPollInterval = 50 * time.Millisecond

// step is one attempt at recovery. The first has no command: it only opens the GPU with a new probe.
type step struct {
	name    client.RecoveryStep
	command command.Line
	// wholeNode is true for a step that ends the work on every GPU.
	wholeNode bool
}

func (m *Manager) steps() []step {
	steps := []step{{name: client.StepSoft}}
	if len(m.Config.Hard) > 0 {
		steps = append(steps, step{name: client.StepHard, command: m.Config.Hard})
	}
	if len(m.Config.Full) > 0 {
		steps = append(steps, step{name: client.StepFull, command: m.Config.Full, wholeNode: true})
	}
	return steps
}

// attempt is the watchdog's restart callback.
func (m *Manager) attempt(ctx context.Context, id string, attempt *watchdog.Attempt) error {
	m.stepping.Lock()
	defer m.stepping.Unlock()
	step := m.steps()[attempt.Number-1]
	// This can be slow, so it comes before the checks, which must be recent.
	m.Store.Flush(state.FlushTimeoutBeforeAction)
	// Another device's step may have run meanwhile, and fixed this device too.
	s := find(m.Devices.Latest().Snapshots, id)
	if s == nil || !m.needsReset(s) {
		return fmt.Errorf("%w: the %s step is no longer needed", watchdog.ErrPostponed, step.name)
	}
	if reason := m.reasonToWait(ctx, s, step); reason != "" {
		return fmt.Errorf("%w: the %s step waits because %s", watchdog.ErrPostponed, step.name, reason)
	}
	if err := m.runAndVerify(ctx, id, step, attempt, m.needsReset); err != nil {
		return fmt.Errorf("the %s step failed: %w", step.name, err)
	}
	return nil
}

func (m *Manager) runAndVerify(ctx context.Context, id string, step step, attempt *watchdog.Attempt, faulty func(*device.Snapshot) bool) error {
	err := m.run(ctx, id, step, attempt)
	if ctx.Err() != nil {
		return cmp.Or(err, ctx.Err())
	}
	return errors.Join(err, m.verify(ctx, id, faulty))
}

func isPaused(latest monitor.Collection) bool {
	return slices.ContainsFunc(latest.Backends, func(b monitor.BackendState) bool { return b.Problem == device.ReasonPaused })
}

// reasonToWait returns why a step might end someone's work, or "" if it cannot.
func (m *Manager) reasonToWait(ctx context.Context, failed *device.Snapshot, step step) string {
	if len(step.command) == 0 {
		return ""
	}
	snapshots := m.Devices.Latest().Snapshots
	if step.wholeNode {
		for _, card := range inventory.GPUsOnBus(m.Root, "") {
			reported := slices.ContainsFunc(snapshots, func(s device.Snapshot) bool { return s.PCIAddress == card.Address() })
			if !reported && card.Driver() == m.Drivers[failed.Backend] {
				return "the GPU at " + card.Address() + " is hidden from the collector"
			}
		}
	}
	occupants, _ := m.Devices.Occupants(ctx) // A GPU that is missing from it is looked up in /proc.
	for _, s := range snapshots {
		gone := s.Fault.Reason == device.ReasonLost || s.Fault.Reason == device.ReasonVanished
		affected := s.ID == failed.ID || (step.wholeNode && !gone && m.isResettable(&s))
		pids, listed := occupants[s.ID]
		switch {
		case !affected:
		case !listed:
			if reason := m.openDescriptorReason(&s); reason != "" {
				return reason
			}
		case len(pids) > 0:
			return inventory.Label(&s.Identity) + " has a process"
		}
	}
	return ""
}

// run pauses the backends during the step, because a process that has a GPU open blocks its reset.
func (m *Manager) run(ctx context.Context, id string, step step, attempt *watchdog.Attempt) (err error) {
	defer func() { err = errors.Join(err, m.Devices.Resume(ctx, runner.Recovery)) }()
	if err := m.Devices.Pause(ctx, runner.Recovery, m.Config.Timeout+time.Minute); err != nil || len(step.command) == 0 {
		return err
	}
	// An exit status of 0 is no evidence of a reset. Only a later read ends the fault.
	m.Devices.ExpectReset(id)
	// A reset needs the capabilities that the operator gave the collector for it.
	m.commands.KeepsCapabilities = true
	attempt.Command, err = m.commands.Run(ctx, append(slices.Clone(step.command), id), m.Config.Timeout)
	return err
}

// verify waits for a read from after the step, and returns an error if the device is still faulty.
func (m *Manager) verify(ctx context.Context, id string, faulty func(*device.Snapshot) bool) error {
	stepEnded := time.Now()
	ctx, cancel := context.WithTimeout(ctx, m.Config.Timeout)
	defer cancel()
	for {
		latest := m.Devices.Latest()
		s := find(latest.Snapshots, id)
		switch {
		case s == nil, isPaused(latest), !s.Time.After(stepEnded):
		case faulty(s), s.Availability == device.AvailabilityOffline, s.Fault.State == device.StateFailed:
			return errors.New("the device is still faulty, and no reading shows a reset that fixed it: " + s.Message)
		case s.Availability == device.AvailabilityOnline:
			return nil
		}
		select {
		case <-time.After(readPollInterval):
		case <-ctx.Done():
			return errors.New("the device could not be read afterwards")
		}
	}
}
