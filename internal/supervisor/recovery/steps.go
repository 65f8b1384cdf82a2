package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const readPoll = 50 * time.Millisecond

// step is one rung of the escalation. The first has no command: it only attaches with a fresh probe.
type step struct {
	name    string
	command command.Line
	// wholeNode is true for a step that takes every GPU's work with it.
	wholeNode bool
}

func (m *Manager) steps() []step {
	steps := []step{{name: "soft"}, {name: "hard", command: m.Config.Hard}, {name: "full", command: m.Config.Full, wholeNode: true}}
	return slices.DeleteFunc(steps, func(s step) bool { return s.name != "soft" && len(s.command) == 0 })
}

// attempt is the watchdog's restart callback.
func (m *Manager) attempt(ctx context.Context, id string, attempt *watchdog.Attempt) error {
	m.acting.Lock()
	defer m.acting.Unlock()
	step := m.steps()[attempt.Number-1]
	// This can take a while, so it goes before the checks that must be fresh.
	m.Store.Flush(state.AttemptPatience)
	// Another device's step may have had to go first, and may have mended this one too.
	if s := m.snapshot(id); s == nil || !needsReset(s) {
		return fmt.Errorf("%w: the %s step is no longer called for", watchdog.ErrPostponed, step.name)
	}
	if why := m.inUse(ctx, id, step); why != "" {
		return fmt.Errorf("%w: the %s step waits because %s", watchdog.ErrPostponed, step.name, why)
	}

	err := m.perform(ctx, id, step, attempt)
	if ctx.Err() == nil {
		err = errors.Join(err, m.check(ctx, id))
	}
	if err != nil {
		return fmt.Errorf("the %s step failed: %w", step.name, err)
	}
	return nil
}

// inUse says why a step would cost someone their work, or might.
func (m *Manager) inUse(ctx context.Context, id string, step step) string {
	if len(step.command) == 0 {
		return ""
	}
	snapshots := m.Monitor.Latest().Snapshots
	if step.wholeNode {
		for _, address := range cuda.DriversCards(m.RootPath) {
			if !slices.ContainsFunc(snapshots, func(s device.Snapshot) bool { return s.PCIAddress == address }) {
				return "the GPU at " + address + " is hidden from the collector"
			}
		}
	}
	occupants, _ := m.Monitor.Occupants(ctx)
	for _, s := range snapshots {
		gone := s.Fault.Reason == device.ReasonLost || s.Fault.Reason == device.ReasonVanished
		if !resettable(&s) || (s.ID != id && (!step.wholeNode || gone)) {
			continue
		}
		if pids, listed := occupants[s.ID]; !listed {
			return "the driver cannot say what runs on " + s.ID
		} else if len(pids) > 0 {
			return s.ID + " has a process"
		}
	}
	return ""
}

// perform lets go of the GPUs around the step, since a process that has one open blocks its reset.
func (m *Manager) perform(ctx context.Context, id string, step step, attempt *watchdog.Attempt) (err error) {
	defer func() { err = errors.Join(err, m.Monitor.Resume(ctx, backend.Recovery)) }()
	if err := m.Monitor.Pause(ctx, backend.Recovery, m.Config.Timeout+time.Minute); err != nil || len(step.command) == 0 {
		return err
	}
	if attempt.Command, err = m.runner.Run(ctx, append(slices.Clone(step.command), id), m.Config.Timeout); err == nil {
		m.Monitor.NoteReset(id)
	}
	return err
}

// check waits for a read from after the step, and says what is still wrong.
func (m *Manager) check(ctx context.Context, id string) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, m.Config.Timeout)
	defer cancel()
	for {
		s := m.snapshot(id)
		read := s != nil && s.Time.After(began) && !slices.ContainsFunc(m.Monitor.Latest().Backends, func(b monitor.BackendState) bool {
			return b.Problem == device.ReasonPaused
		})
		switch {
		case read && (needsReset(s) || s.Availability == device.AvailabilityOffline || s.Fault.State == device.StateFailed):
			return errors.New("the device is not mended (" + s.Message + ")")
		case read && s.Availability == device.AvailabilityOnline:
			return nil
		}
		select {
		case <-time.After(readPoll):
		case <-ctx.Done():
			return errors.New("the device could not be read afterwards")
		}
	}
}
