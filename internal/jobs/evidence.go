package jobs

import (
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
)

// EvidenceRequestOf returns the request that explains the job of a process. If no GPU, Slurm job or rank
// ties the process to others, that is the process and its descendants.
func (t *Tracker) EvidenceRequestOf(pid int32) (*evidence.Request, error) {
	job, err := t.FindPID(pid)
	if err != nil {
		return nil, fmt.Errorf("process %d is not running: %w", pid, err)
	}
	request := &evidence.Request{Subject: fmt.Sprint("process ", pid)}
	if len(job.GPUs) > 0 || job.Kind == client.JobSlurm || (job.UID != nil && evidence.HasRank(t.Root, pid, *job.UID)) {
		request = job.EvidenceRequest(t.Root)
	}
	request.PIDs = append(request.PIDs, pid)
	return request, nil
}
