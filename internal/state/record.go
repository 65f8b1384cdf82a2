package state

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Device is the stored state of one device.
type Device struct {
	Identity device.Identity        `json:"identity"`
	Health   health.PersistentState `json:"memory"`
	// Announced is the last verdict that was sent as an event. Incident is the id of its episode.
	Announced device.Fault `json:"announced,omitzero"`
	Incident  string       `json:"incident,omitempty"`
	// FatalPCIeCounts holds, by PCI address, the kernel's counts of fatal errors that have had their verdict.
	FatalPCIeCounts map[string]uint64 `json:"fatal_pcie_counts,omitempty"`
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
	SlurmJobID       string        `json:"slurm_job_id,omitempty"`
}

// record is one stored value: an event, a target or a device. It can be used without any other value.
type record struct {
	// BootID is the boot in which a target or a device was stored.
	BootID   string       `json:"boot_id,omitempty"`
	Event    *event.Event `json:"event,omitempty"`
	Target   *Target      `json:"target,omitempty"`
	DeviceID string       `json:"device_id,omitempty"`
	Device   *Device      `json:"device,omitempty"`
}

// recordID identifies a record. The key's ID is an event's UID, a target's id or a device's id.
type recordID struct {
	kind recordKind
	Key
}

type recordKind uint8

const (
	kindEvent recordKind = iota
	kindTarget
	kindDevice
)

func eventID(uid string) recordID { return recordID{kindEvent, Key{ID: uid}} }
func targetID(key Key) recordID   { return recordID{kindTarget, key} }
func deviceID(id string) recordID { return recordID{kindDevice, Key{ID: id}} }

func (r *record) id() recordID {
	switch {
	case r.Event != nil:
		return eventID(r.Event.UID)
	case r.Target != nil:
		return targetID(r.Target.Key)
	default:
		return deviceID(r.DeviceID)
	}
}

func decodeRecord(stored []byte) (*record, error) {
	r := &record{}
	if err := json.Unmarshal(stored, r); err != nil {
		return nil, err
	}
	return r, r.validate()
}

func (r *record) validate() error {
	switch {
	case r.Event != nil && !r.Event.Valid():
		return errors.New("an event has no kind or no uid")
	case r.Event == nil && r.Target == nil && r.Device == nil:
		return errors.New("a record is empty")
	default:
		return nil
	}
}

// afterReboot returns what a reboot leaves of the record, or nil. Jobs, pids and devices' faults end with the boot.
func (r *record) afterReboot() *record {
	if r.Event != nil {
		return r
	}
	if d := r.Device; d != nil {
		r.Device = &Device{Identity: d.Identity, Health: d.Health.AfterReboot()}
		return r
	}
	t := r.Target
	if t.Registration != nil || strings.HasPrefix(t.ID, RecoveryPrefix) {
		return nil
	}
	t.Running = false
	t.Process = host.Instance{}
	t.Memory.Idle = false
	t.Memory.QuietUntil = time.Time{}
	return r
}
