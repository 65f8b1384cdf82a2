//go:build !linux

package host

import "github.com/devicehealthreceiver/devicehealthreceiver/client"

// Activity returns false if the process has exited or cannot be read. It tells only whether the process is stopped.
func (r Root) Activity(process Instance) (Activity, bool) {
	info, err := r.currentInfo(process)
	if info.stopped {
		return Activity{State: client.ProcessStopped}, true
	}
	return Activity{}, err == nil
}

// DeadChildren is implemented on Linux only.
func (Root) DeadChildren(int32, string) []int32 { return nil }
