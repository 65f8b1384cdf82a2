package supervisor

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// Devices is what workloads need to know of the host's devices.
type Devices interface {
	Latest() monitor.Collection
	Known() <-chan struct{}
	Occupants(ctx context.Context) (map[string][]int32, error)
}

// DeviceRef names GPUs: by id, by PCI address, by the driver's index, or "all".
type DeviceRef string

var deviceRef = regexp.MustCompile(`(?i)^(all|\d{1,4}|(GPU|MIG)-[\w-]+|([0-9a-f]{4}:|[0-9a-f]{8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.\d)$`)

// UnmarshalScalar takes a number as well as text.
func (r *DeviceRef) UnmarshalScalar(value confmap.ScalarValue) error {
	return validate.NumberOrText(value, (*string)(r))
}

// Validate implements the Collector's configuration check.
func (r DeviceRef) Validate() error {
	if !deviceRef.MatchString(string(r)) {
		return fmt.Errorf("%q names no GPU: give GPU-<uuid>, a PCI address such as 0000:1a:00.0, an index, or all", string(r))
	}
	return nil
}

func (r DeviceRef) matches(s *device.Snapshot) bool {
	return s.Kind == device.KindGPU && (strings.EqualFold(string(r), "all") || s.Is(string(r)))
}

// usedBy returns the snapshots of a target's devices, and any reference that names none.
func usedBy(refs []DeviceRef, snapshots []device.Snapshot) (used []*device.Snapshot, unknown DeviceRef) {
	for _, ref := range refs {
		found := false
		for i := range snapshots {
			if s := &snapshots[i]; ref.matches(s) {
				if found = true; !slices.Contains(used, s) {
					used = append(used, s)
				}
			}
		}
		if !found {
			unknown = ref
		}
	}
	return used, unknown
}

// involvedDevice is the device that a fault is likely to be about: the only one, or one that has failed.
func involvedDevice(used []*device.Snapshot) string {
	for _, s := range used {
		if len(used) == 1 || s.Fault.State == device.StateFailed {
			return s.ID
		}
	}
	return ""
}

// unfit says why a new process would have no working GPU, or nothing.
func unfit(refs []DeviceRef, latest monitor.Collection) string {
	for _, backend := range latest.Backends {
		switch {
		case backend.Problem == device.ReasonDriverMismatch:
			return "the driver and its library differ in version"
		case backend.Problem == device.ReasonPaused && len(refs) > 0:
			return "the GPUs are paused"
		}
	}
	used, unknown := usedBy(refs, latest.Snapshots)
	if unknown != "" {
		return fmt.Sprintf("device %s has not been seen on this host", unknown)
	}
	for _, s := range used {
		if s.Fault.State == device.StateFailed {
			return fmt.Sprintf("device %s has failed", s.ID)
		}
	}
	return ""
}
