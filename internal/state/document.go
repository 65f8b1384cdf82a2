// Package state stores what must survive a restart of the collector: the state of each target and device, the
// registered targets, and the undelivered events.
//
// The state is one document that is always written whole, so a decision and its event are stored together or not
// at all.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// version is the version of the stored format. A change that an older release would misread needs a new version,
// and a migration in decode.
const version = 1

// Document is all the state of one receiver.
type Document struct {
	Version int    `json:"version"`
	BootID  string `json:"boot_id"`
	event.Pending
	Targets []Target `json:"targets,omitempty"`
	// Devices is keyed by device id. KernelLog is the sequence number that follows the last handled kernel log record.
	Devices   map[string]Device `json:"devices,omitempty"`
	KernelLog uint64            `json:"kernel_log,omitempty"`
}

// Device is the stored state of one device.
type Device struct {
	Identity device.Identity        `json:"identity"`
	Health   health.PersistentState `json:"memory"`
	// Announced is the last verdict that was sent as an event. Incident is the id of its episode.
	Announced device.Fault `json:"announced,omitzero"`
	Incident  string       `json:"incident,omitempty"`
}

// RecoveryPrefix is the prefix of the id of the target that recovers a device.
const RecoveryPrefix = "device/"

// Key identifies a target. The scope of a registered target is the uid of its user.
type Key struct {
	Scope string `json:"scope,omitempty"`
	ID    string `json:"id"`
}

// Target is the stored state of one target.
type Target struct {
	Key
	Memory watchdog.Memory `json:"memory,omitzero"`
	// Registration is set for a target that was registered through the API.
	Registration *Registration `json:"registration,omitempty"`
	// Running is true for a job that has reported that it runs and has not ended. Ended is when the job ended.
	Running bool      `json:"running,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
	// ExitCode is the exit status that the job reported.
	ExitCode *int `json:"exit_code,omitempty"`
	// Halted is true if the job was stopped for a restart, and that restart was then postponed.
	Halted bool `json:"halted,omitempty"`
	// Process is the last process seen for a configured target. Its idle and quiet settings do not apply to another
	// process.
	Process host.Instance `json:"process,omitzero"`
}

// Registration holds the settings that a target was registered with.
type Registration struct {
	StallTimeout     time.Duration `json:"stall_timeout,omitempty"`
	HeartbeatTimeout time.Duration `json:"heartbeat_timeout,omitempty"`
	StartupGrace     time.Duration `json:"startup_grace,omitempty"`
	Process          host.Instance `json:"process,omitzero"`
}

func decode(stored []byte) (*Document, error) {
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal(stored, &header); err != nil {
		return nil, fmt.Errorf("the state is corrupt: %w", err)
	}
	if header.Version > version {
		return nil, fmt.Errorf("the state has format %d from a newer release; this release supports format %d", header.Version, version)
	}
	document := &Document{}
	if err := json.Unmarshal(stored, document); err != nil {
		return nil, fmt.Errorf("the state is corrupt: %w", err)
	}
	if document.Version < 1 || slices.ContainsFunc(document.Events, func(e event.Event) bool { return !e.Valid() }) {
		return nil, errors.New("the state is corrupt: it has no format version, or contains an event without a kind")
	}
	return document, nil
}

// dropBootState removes the state that a reboot invalidates: jobs, pids, device faults and the kernel log
// position.
func (d *Document) dropBootState() {
	d.Targets = slices.DeleteFunc(d.Targets, func(t Target) bool { return t.Registration != nil || strings.HasPrefix(t.ID, RecoveryPrefix) })
	d.Devices = nil
	d.KernelLog = 0
	for i := range d.Targets {
		t := &d.Targets[i]
		t.Running = false
		t.Process = host.Instance{}
		t.Memory.Idle = false
		t.Memory.QuietUntil = time.Time{}
	}
}
