package host

import (
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

var processStates = map[byte]client.ProcessState{
	'R': client.ProcessRunning, 'D': client.ProcessUninterruptibleSleep, 'T': client.ProcessStopped, 't': client.ProcessStopped,
}

// Activity returns false if the process has exited or cannot be read.
func (r Root) Activity(process Instance) (Activity, bool) {
	stat, err := r.Stat(process.PID)
	if err != nil || stat.Start != process.Start || stat.isZombie() {
		return Activity{}, false
	}
	activity := Activity{State: processStates[stat.State], CPUSeconds: stat.User + stat.System}
	if channel := ReadText(r.Path("proc", strconv.Itoa(int(process.PID)), "wchan")); channel != "0" && stat.State != 'R' {
		activity.WaitChannel = channel
	}
	return activity, true
}

// DeadChildren lists the children of a process that have a name, have exited, and have not been reaped.
func (r Root) DeadChildren(parent int32, name string) (pids []int32) {
	for _, pid := range r.readChildrenFiles(parent) {
		if stat, err := r.Stat(pid); err == nil && stat.isZombie() && stat.Name == name {
			pids = append(pids, pid)
		}
	}
	return pids
}
