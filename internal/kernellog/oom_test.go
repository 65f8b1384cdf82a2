package kernellog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestEachVictimOfAGroupKillIsReportedOnceWithItsPod(t *testing.T) {
	owner := device.Owner{PodUID: "11111111-2222-3333-4444-555555555555", ContainerID: strings.Repeat("ab", 32)}
	cgroup := "/kubepods/pod" + owner.PodUID + "/" + owner.ContainerID
	chosen := "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),oom_memcg=/kubepods,task_memcg=" + cgroup + ",task=train,pid=700,uid=1000"
	kills := []string{
		"Memory cgroup out of memory: Killed process 700 (train) total-vm:8000kB",
		"Tasks in " + cgroup + " are going to be killed due to memory.oom.group set",
		"Memory cgroup out of memory: Killed process 699 (launcher) total-vm:900kB",
		"Memory cgroup out of memory: Killed process 700 (train) total-vm:8000kB",
	}
	victims := func(lines ...string) (all []device.Error) {
		for _, message := range messagesFrom(t, lines...) {
			victim := device.Error{PID: message.PID}
			message.nameVictim(&victim)
			all = append(all, victim)
		}
		return all
	}
	launcher := device.Error{PID: 699, Executable: "launcher", Owner: owner}
	assert.Equal(t, []device.Error{{PID: 700, Executable: "train", Owner: owner}, launcher}, victims(append([]string{chosen}, kills...)...))
	assert.Equal(t, []device.Error{{PID: 700, Executable: "train"}, launcher}, victims(kills...), "the kernel left out the first line")
	assert.Equal(t, device.Error{PID: 5, Executable: "other"}, victims(chosen, kills[0], "Out of memory: Killed process 5 (other)")[1])
}
