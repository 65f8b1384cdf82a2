package display

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestStatusListsJobsAsText(t *testing.T) {
	text := Status(&client.Devices{
		Devices: []device.Snapshot{{Identity: device.Identity{ID: "GPU-a", Index: 3}}},
		Jobs: []client.Job{
			{ID: "42", User: "ada", State: client.JobIdle, IdleTime: client.Duration(time.Hour), GPUs: []string{"GPU-a", "MIG-b"}},
			{ID: "process-7", Kind: client.JobProcess, Name: "a\x1b[2Jb", State: client.JobStalled},
		},
	}, nil, false)
	assert.Regexp(t, `\n42 +slurm +- +ada +idle +1h0m0s +3,MIG-b\nprocess-7 +process .* stalled`, text)
	assert.NotContains(t, text, "\x1b")
}
