// Package state keeps what must outlive the collector: what has been decided
// about each target, the registered targets, and the undelivered events.
//
// It is one document, written whole, so a decision and its event are stored
// together or not at all.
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

// version is that of the format. A change that an older release would misread
// needs a new one, and a migration in decode.
const version = 1

// Document is all the state of one receiver.
type Document struct {
	Version int    `json:"version"`
	BootID  string `json:"boot_id"`
	event.Pending
	Targets []Target `json:"targets,omitempty"`
	// Devices is by id. KernelLog is the sequence number after the last record that was handled.
	Devices   map[string]Device `json:"devices,omitempty"`
	KernelLog uint64            `json:"kernel_log,omitempty"`
}

// Device is what is kept of one device.
type Device struct {
	Identity device.Identity `json:"identity"`
	Memory   health.Memory   `json:"memory"`
	// Announced is the verdict that was last an event, and Incident its episode.
	Announced device.Fault `json:"announced,omitzero"`
	Incident  string       `json:"incident,omitempty"`
}

// RecoveryPrefix begins the id of the target that recovers a device.
const RecoveryPrefix = "device/"

// Key names a target. The scope of a registered one is its user's number.
type Key struct {
	Scope string `json:"scope,omitempty"`
	ID    string `json:"id"`
}

// Target is what is kept of one target.
type Target struct {
	Key
	Memory watchdog.Memory `json:"memory,omitzero"`
	// Registration is set for a target that came through the API.
	Registration *Registration `json:"registration,omitempty"`
	// Running is true for a job that has said so and has not ended, and Ended is when one did.
	Running bool      `json:"running,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
	// ExitCode is what a job said of its end.
	ExitCode *int `json:"exit_code,omitempty"`
	// Halted is true for a job that was stopped for a restart that was then postponed.
	Halted bool `json:"halted,omitempty"`
	// Process is the last that a configured target was seen with. What was said of it does not hold for another.
	Process host.Instance `json:"process,omitzero"`
}

// Registration is how a target was registered.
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
		return nil, fmt.Errorf("it is corrupt: %w", err)
	}
	if header.Version > version {
		return nil, fmt.Errorf("it has format %d, from a newer release, and this one knows format %d", header.Version, version)
	}
	document := &Document{}
	if err := json.Unmarshal(stored, document); err != nil {
		return nil, fmt.Errorf("it is corrupt: %w", err)
	}
	if document.Version < 1 || slices.ContainsFunc(document.Events, func(e event.Event) bool { return !e.Valid() }) {
		return nil, errors.New("it is corrupt: it has no format version, or an event of no kind")
	}
	return document, nil
}

// reboot drops what a reboot has ended: every job, the meaning of every pid, and every device's fault.
func (d *Document) reboot() {
	d.Targets = slices.DeleteFunc(d.Targets, func(t Target) bool { return t.Registration != nil || strings.HasPrefix(t.ID, RecoveryPrefix) })
	d.Devices, d.KernelLog = nil, 0
	for i := range d.Targets {
		t := &d.Targets[i]
		t.Running, t.Process, t.Memory.Idle, t.Memory.QuietUntil = false, host.Instance{}, false, time.Time{}
	}
}
