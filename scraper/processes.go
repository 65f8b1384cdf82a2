package scraper

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// processNews is all that a collection says of one process.
type processNews struct {
	device.Process
	// own is the CPU backend's snapshot of it, if there is one.
	own    *device.Snapshot
	shares []share
}

type share struct {
	of       *device.Snapshot
	readings device.Readings
}

// emitProcesses gives each process one resource, whichever backends tell of it.
func (m *Metrics) emitProcesses(snapshots []device.Snapshot) {
	var all []*processNews
	byPID := map[int]*processNews{}
	newsOf := func(p device.Process) *processNews {
		if known := byPID[p.PID]; known == nil || !known.Started.Equal(p.Started) {
			byPID[p.PID] = &processNews{Process: p}
			all = append(all, byPID[p.PID])
		}
		return byPID[p.PID]
	}
	for i := range snapshots {
		s := &snapshots[i]
		if s.Kind == device.KindProcess {
			newsOf(device.Process{PID: s.PID, Name: s.Name, Started: s.Started, Owner: s.Owner}).own = s
		}
		for _, p := range s.Processes {
			news := newsOf(p)
			news.shares = append(news.shares, share{s, p.Readings})
		}
	}
	for _, news := range all {
		if news.own != nil {
			m.recordSnapshot(news.own)
		}
		for _, s := range news.shares {
			m.recordReadings(point{builder: m.builder, at: pcommon.NewTimestampFromTime(s.of.Time), id: s.of.ID}, s.readings, shareRows)
		}
		m.builder.EmitForResource(metadata.WithResource(m.processResource(&news.Process)))
	}
}

func (m *Metrics) processResource(p *device.Process) pcommon.Resource {
	resource := m.resource()
	resource.SetProcessPid(int64(p.PID))
	resource.SetProcessCreationTime(p.Started.UTC().Format(time.RFC3339Nano))
	set := func(value string, attribute func(string)) {
		if value != "" {
			attribute(value)
		}
	}
	set(p.Name, resource.SetProcessExecutableName)
	set(p.ContainerID, resource.SetContainerID)
	set(p.PodUID, resource.SetK8sPodUID)
	set(p.SlurmJobID, resource.SetSlurmJobID)
	return resource.Emit()
}

// recordTenants records what is said of a GPU's users on the host's own resource.
func (m *Metrics) recordTenants(at pcommon.Timestamp, s *device.Snapshot) {
	for _, a := range s.Allocations {
		m.builder.RecordDeviceHealthAllocationDataPoint(at, 1, s.ID, a.Namespace, a.Pod, a.Container)
	}
	if n := s.Omitted.OverLimit; n > 0 {
		m.builder.RecordDeviceHealthProcessesOmittedDataPoint(at, int64(n), s.ID, metadata.AttributeDeviceHealthOmissionReasonLimit)
	}
	if n := s.Omitted.Unidentified; n > 0 {
		m.builder.RecordDeviceHealthProcessesOmittedDataPoint(at, int64(n), s.ID, metadata.AttributeDeviceHealthOmissionReasonUnidentified)
	}
}
