package scraper

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

var jobStates = [...]struct {
	state     client.JobState
	attribute metadata.AttributeDeviceHealthJobState
}{
	{client.JobWorking, metadata.AttributeDeviceHealthJobStateWorking},
	{client.JobIdle, metadata.AttributeDeviceHealthJobStateIdle},
	{client.JobStalled, metadata.AttributeDeviceHealthJobStateStalled},
}

// emitJobs emits one resource for each job.
func (m *Metrics) emitJobs(jobs []client.Job) {
	now := pcommon.NewTimestampFromTime(time.Now())
	for i := range jobs {
		job := &jobs[i]
		// Idle time counts from when both the job and the collector had started.
		m.startAt(slices.MaxFunc([]time.Time{m.created, job.Started}, time.Time.Compare))
		for _, s := range jobStates {
			m.builder.RecordDeviceHealthJobStateDataPoint(now, boolToInt(s.state == job.State), s.attribute)
		}
		m.builder.RecordDeviceHealthJobIdleTimeDataPoint(now, time.Duration(job.IdleTime).Seconds())
		for _, id := range job.GPUs {
			m.builder.RecordDeviceHealthJobGpuDataPoint(now, 1, id)
		}
		m.builder.EmitForResource(metadata.WithResource(m.jobResource(job)))
	}
}

func (m *Metrics) jobResource(job *client.Job) pcommon.Resource {
	resource := m.resource()
	resource.SetDeviceHealthJobID(job.ID)
	setOwner(resource, &job.Owner)
	setUnlessEmpty(job.Namespace, resource.SetK8sNamespaceName)
	setUnlessEmpty(job.Pod, resource.SetK8sPodName)
	setUnlessEmpty(job.User, resource.SetUserName)
	setUnlessEmpty(job.Name, resource.SetProcessExecutableName)
	if job.PID != 0 {
		resource.SetProcessPid(int64(job.PID))
	}
	return resource.Emit()
}

func (l *Logs) recordJob(ctx context.Context, at pcommon.Timestamp, change *event.JobChange, options eventAttributes) {
	options.add(change.SlurmJobID, metadata.WithJobSlurmIDEventAttribute)
	options.add(change.PodUID, metadata.WithJobPodUIDEventAttribute)
	options.add(change.Namespace, metadata.WithJobNamespaceEventAttribute)
	options.add(change.Pod, metadata.WithJobPodEventAttribute)
	options.add(change.ContainerID, metadata.WithJobContainerIDEventAttribute)
	options.add(change.User, metadata.WithJobUserNameEventAttribute)
	options.add(change.Incident, metadata.WithDeviceHealthIncidentIDEventAttribute)
	if change.PID != 0 {
		options = append(options, metadata.WithJobProcessPidEventAttribute(int64(change.PID)))
	}
	gpus := strings.Join(change.GPUs, ",")
	if change.State == client.JobStalled {
		l.builder.RecordDeviceHealthJobStallEvent(ctx, at, change.ID, gpus, options...)
	} else {
		l.builder.RecordDeviceHealthJobRecoveryEvent(ctx, at, change.ID, gpus, change.Duration.Seconds(), options...)
	}
}

// evidenceAttributes names only the first suspect. The evidence, which may be nil, has them all.
func evidenceAttributes(found *client.Evidence) (options eventAttributes) {
	if found == nil {
		return nil
	}
	options.add(evidence.JSON(found), metadata.WithDeviceHealthEvidenceEventAttribute)
	if len(found.Suspects) == 0 {
		return options
	}
	suspect := &found.Suspects[0]
	if suspect.PID != 0 {
		options = append(options, metadata.WithDeviceHealthSuspectPidEventAttribute(int64(suspect.PID)))
	}
	if suspect.Rank != nil {
		options = append(options, metadata.WithDeviceHealthSuspectRankEventAttribute(int64(*suspect.Rank)))
	}
	return append(options, metadata.WithDeviceHealthSuspectReasonEventAttribute(suspect.Reason.String()))
}
