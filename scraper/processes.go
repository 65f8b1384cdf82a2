package scraper

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

// processData holds everything that one collection contains about one process.
type processData struct {
	device.Process
	// cpuSnapshot is the CPU backend's snapshot of the process, if any.
	cpuSnapshot *device.Snapshot
	gpuUsage    []gpuUsage
}

type gpuUsage struct {
	gpu      *device.Snapshot
	readings device.Readings
}

// emitProcesses emits one resource for each process, even if several backends report the process.
func (m *Metrics) emitProcesses(snapshots []device.Snapshot) {
	var all []*processData
	byPID := map[int]*processData{}
	dataOf := func(p device.Process) *processData {
		if existing := byPID[p.PID]; existing == nil || !existing.Started.Equal(p.Started) {
			byPID[p.PID] = &processData{Process: p}
			all = append(all, byPID[p.PID])
		}
		return byPID[p.PID]
	}
	for i := range snapshots {
		s := &snapshots[i]
		if s.Kind == device.KindProcess {
			dataOf(device.Process{PID: s.PID, Name: s.Name, Started: s.Started, Owner: s.Owner}).cpuSnapshot = s
		}
		for _, p := range s.Processes {
			data := dataOf(p)
			data.gpuUsage = append(data.gpuUsage, gpuUsage{s, p.Readings})
		}
	}
	for _, data := range all {
		if data.cpuSnapshot != nil {
			m.recordSnapshot(data.cpuSnapshot)
		}
		for _, usage := range data.gpuUsage {
			m.recordReadings(pointContext{builder: m.builder, at: pcommon.NewTimestampFromTime(usage.gpu.Time), id: usage.gpu.ID}, usage.readings, processGPURecorders)
		}
		m.builder.EmitForResource(metadata.WithResource(m.processResource(&data.Process)))
	}
}

func (m *Metrics) processResource(p *device.Process) pcommon.Resource {
	resource := m.resource()
	resource.SetProcessPid(int64(p.PID))
	resource.SetProcessCreationTime(p.Started.UTC().Format(time.RFC3339Nano))
	setUnlessEmpty(p.Name, resource.SetProcessExecutableName)
	setOwner(resource, &p.Owner)
	return resource.Emit()
}

func setOwner(resource *metadata.ResourceBuilder, owner *device.Owner) {
	setUnlessEmpty(owner.ContainerID, resource.SetContainerID)
	setUnlessEmpty(owner.PodUID, resource.SetK8sPodUID)
	setUnlessEmpty(owner.SlurmJobID, resource.SetSlurmJobID)
}

func setUnlessEmpty(value string, attribute func(string)) {
	if value != "" {
		attribute(value)
	}
}

// recordTenants records a GPU's allocations and omitted processes on the host's resource.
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
