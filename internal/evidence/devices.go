package evidence

import (
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

const (
	// recentTime is longer than a usual stall timeout, because the cause of a stall comes that long before its report.
	recentTime      = time.Hour
	maxDeviceEvents = 32
)

// recentEvents holds the latest time of each different error and change of a verdict, oldest first.
type recentEvents struct {
	mu     sync.Mutex
	events []client.DeviceEvent
}

func (r *recentEvents) add(event client.DeviceEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = slices.DeleteFunc(r.events, func(old client.DeviceEvent) bool { return old.Device == event.Device && old.Message == event.Message })
	r.events = last(append(r.events, event), maxDeviceEvents)
}

func last[T any](list []T, count int) []T { return list[max(len(list)-count, 0):] }

// RecordError keeps a device's error for the evidence of later stalls.
func (x *Explainer) RecordError(err *device.Error) { x.recent.add(errorEvent(err)) }

// RecordChange keeps a change of a device's verdict, such as a port that went down or came back.
func (x *Explainer) RecordChange(change *device.StateChange) {
	x.recent.add(verdictEvent(change.Device.ID, change.Fault, change.Message))
}

func errorEvent(err *device.Error) client.DeviceEvent {
	return client.DeviceEvent{Time: err.Time, Device: err.DeviceID, Message: health.ErrorText(err.Code, err.Meaning)}
}

func verdictEvent(id string, fault device.Fault, message string) client.DeviceEvent {
	return client.DeviceEvent{Time: fault.Since, Device: id, Message: fault.State.String() + ": " + message}
}

// deviceEvents returns the recent events, and the faults and last errors that the snapshots show, oldest first.
func (x *Explainer) deviceEvents(snapshots []device.Snapshot) []client.DeviceEvent {
	x.recent.mu.Lock()
	events := slices.Clone(x.recent.events)
	x.recent.mu.Unlock()
	add := func(event client.DeviceEvent) {
		if !slices.ContainsFunc(events, func(old client.DeviceEvent) bool {
			return old.Device == event.Device && old.Time.Equal(event.Time) && old.Message == event.Message
		}) {
			events = append(events, event)
		}
	}
	for i := range snapshots {
		add(errorEvent(&snapshots[i].LastError))
	}
	events = slices.DeleteFunc(events, func(event client.DeviceEvent) bool { return time.Since(event.Time) > recentTime })
	for i := range snapshots {
		if s := &snapshots[i]; s.Fault.State > device.StateOK && s.Kind != device.KindProcess {
			add(verdictEvent(s.ID, s.Fault, s.Message))
		}
	}
	slices.SortStableFunc(events, func(a, b client.DeviceEvent) int { return a.Time.Compare(b.Time) })
	return last(events, maxDeviceEvents)
}

// addGPUs gives each process the GPU on which it has the most memory. A rank often has a small context on the first GPU too.
func (j *job) addGPUs(snapshots []device.Snapshot) {
	most := map[*process]float64{}
	for i := range snapshots {
		s := &snapshots[i]
		for _, user := range s.Processes {
			memory, _ := user.Readings.Value(device.MemoryUsed)
			if p := j.byPID[int32(user.PID)]; p != nil && (p.found.GPU == nil || memory > most[p]) {
				most[p] = memory
				p.found.GPU = &client.GPULoad{
					ID: s.ID, Utilization: reading(s, device.ComputeUtilization), Power: reading(s, device.PowerDraw), Failed: s.Fault.State == device.StateFailed,
				}
			}
		}
	}
}

func reading(s *device.Snapshot, sensor device.Sensor) *float64 {
	if value, ok := s.Readings.Value(sensor); ok {
		return &value
	}
	return nil
}
