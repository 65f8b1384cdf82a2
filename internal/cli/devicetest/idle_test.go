package devicetest

import (
	"math"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestADeviceIsIdleUnlessSomeoneElseHasIt(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "7")
	t.Setenv("POD_NAME", "mine")
	job := func(id string) device.Snapshot {
		return device.Snapshot{Tenants: device.Tenants{SlurmJobs: []device.SlurmJob{{ID: id}}}}
	}
	pod := func(name string) device.Snapshot {
		return device.Snapshot{Tenants: device.Tenants{Allocations: []device.Allocation{{Namespace: "team", Pod: name}}}}
	}
	hidden := device.Snapshot{Tenants: device.Tenants{Omitted: device.Omitted{Unidentified: 1}}}
	running := "process " + strconv.Itoa(os.Getpid()) + " (python)"
	for name, c := range map[string]struct {
		collector, local device.Snapshot
		user             string
	}{
		"own job":                  {collector: job("7"), local: job("7")},
		"own pod":                  {collector: pod("mine")},
		"another job":              {collector: job("8"), user: "Slurm job 8"},
		"a new job":                {local: job("8"), user: "Slurm job 8"},
		"another pod":              {collector: pod("trainer"), user: "pod team/trainer"},
		"a new process":            {local: usedBy(os.Getpid()), user: running},
		"another user's process":   {collector: usedBy(os.Getpid()), user: running},
		"a process that has ended": {collector: usedBy(math.MaxInt32)},
		"another container":        {local: hidden, user: "a process that cannot be identified"},
	} {
		r := &run{Request: &Request{RootPath: "/"}}
		assert.Equal(t, c.user, r.userOf(&device.Identity{ID: "GPU-a"}, &hostState{hostWith(c.collector), hostWith(c.local)}), name)
	}
}
