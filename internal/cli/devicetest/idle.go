package devicetest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// hostState is the devices at one time, as [Request.Host]'s source knows them and as this process reads them.
type hostState struct{ known, local client.Devices }

// checkIdle returns why a test must not start.
func (r *run) checkIdle(s *subject, state *hostState) error {
	switch {
	case s.Kind != device.KindGPU && s.Kind != device.KindCPU:
		return errors.New("only GPUs and processors can run the test")
	case s.known.Availability == device.AvailabilityOffline:
		return fmt.Errorf("it is offline: %s", s.known.Message)
	case r.Collector == nil && s.Backend == device.BackendCUDA && find(&state.local, &s.Identity).Availability != device.AvailabilityOnline:
		return errors.New("its processes cannot be read, so it may be in use: see 'devicehealth doctor'")
	}
	if user := r.userOf(&s.Identity, state); user != "" {
		return fmt.Errorf("it is in use by %s", user)
	}
	return nil
}

// userOf names what uses a device or is allocated it, besides the caller's own job or pod. It is empty for an idle device.
func (r *run) userOf(d *device.Identity, state *hostState) string {
	known, local := find(&state.known, d), find(&state.local, d)
	for _, job := range slices.Concat(known.SlurmJobs, local.SlurmJobs) {
		if job.ID != os.Getenv("SLURM_JOB_ID") {
			return "Slurm job " + job.ID
		}
	}
	hostname, _ := os.Hostname()
	for _, allocation := range known.Allocations {
		if allocation.Pod != cmp.Or(os.Getenv("POD_NAME"), hostname) {
			return "pod " + allocation.Namespace + "/" + allocation.Pod
		}
	}
	if local.Availability != device.AvailabilityOnline {
		local = known
	}
	// The collector may see processes that this user cannot, but some of them may have ended since it read them.
	running := slices.DeleteFunc(slices.Clone(known.Processes), r.hasExited)
	if processes := slices.Concat(local.Processes, running); len(processes) > 0 {
		return fmt.Sprintf("process %d (%s)", processes[0].PID, processes[0].Name)
	}
	if local.Omitted != (device.Omitted{}) {
		return "a process that cannot be identified"
	}
	return ""
}

// hasExited is false if /proc hides other users' processes, as it then hides the first process too.
func (r *run) hasExited(process device.Process) bool {
	exists := func(pid int) bool {
		_, err := os.Stat(host.Root(r.RootPath).Path("proc", strconv.Itoa(pid)))
		return err == nil
	}
	return !exists(process.PID) && exists(1)
}
