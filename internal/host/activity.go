package host

import "github.com/devicehealthreceiver/devicehealthreceiver/client"

// Activity is what a process's main thread does at one moment.
type Activity struct {
	State client.ProcessState
	// WaitChannel is the kernel function in which it waits. It is empty if this user may not know that.
	WaitChannel string
	// CPUSeconds is the total of all threads.
	CPUSeconds float64
}
