package display

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

var jobColors = map[client.JobState]textColor{client.JobWorking: green, client.JobUnknown: yellow, client.JobStalled: red}

func jobTable(host *client.Devices) table {
	rows := table{plainCells("JOB", "KIND", "NAME", "USER", "STATE", "IDLE TIME", "GPUS")}
	indexes := map[string]string{}
	for i := range host.Devices {
		if s := &host.Devices[i]; s.Parent == "" && !s.IndexTaken {
			indexes[s.ID] = gpuIndex(&s.Identity)
		}
	}
	for i := range host.Jobs {
		rows = append(rows, jobRow(&host.Jobs[i], indexes))
	}
	return rows
}

func jobRow(job *client.Job, indexes map[string]string) []cell {
	id, name := job.ID, job.Name
	if job.Kind == client.JobContainer {
		id = fmt.Sprintf("%.12s", id)
	}
	if job.Pod != "" {
		name = job.Namespace + "/" + job.Pod
	}
	var idleTime string
	if idle := time.Duration(job.IdleTime); idle >= time.Second {
		idleTime = formatDuration(idle)
	}
	var gpus []string
	for _, gpu := range job.GPUs {
		gpus = append(gpus, cmp.Or(indexes[gpu], gpu))
	}
	return []cell{
		{text: id},
		{text: job.Kind.String()},
		{text: name},
		{text: job.User},
		{text: job.State.String(), color: jobColors[job.State]},
		{text: idleTime},
		{text: strings.Join(gpus, ",")},
	}
}
