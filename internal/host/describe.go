package host

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// Describe returns a process's name, start time and owner, or false if it does not exist. If the pid
// still belongs to known, it returns known.
// Describe reads no file that blocks while the process hangs in a driver.
func (r Root) Describe(ctx context.Context, pid int32, known device.Process) (device.Process, bool) {
	started, err := r.startTime(ctx, pid)
	if err != nil {
		return device.Process{}, false
	}
	if known.Started.Equal(started) {
		return known, true
	}
	return device.Process{
		PID: int(pid), Started: started, Owner: r.owner(pid),
		// A process chooses its own name, and OTLP rejects a whole request if one name is not UTF-8.
		Name: strings.ToValidUTF8(r.executableName(ctx, pid), "\uFFFD"),
	}, true
}

// Each pattern is for one element of a cgroup's path, as the cgroupfs and the systemd drivers write it.
var (
	// CRI-O's monitor process, in crio-conmon-ID, is not part of the container.
	containerElement = regexp.MustCompile(`^(?:(?:docker|cri-containerd|crio|libpod|libpod-payload|nerdctl)-|.*:(?:cri-containerd|crio|docker):)?([0-9a-f]{64})(?:\.scope)?$`)
	// A static pod's uid is a hash with no dashes.
	podElement = regexp.MustCompile(`(?:^|-)pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})(?:$|\.slice)`)
	// From version 26.05, Slurm names a job's cgroup by the job's SLUID, which is "s" and 13 digits in base 32.
	jobElement = regexp.MustCompile(`^(?:job_(\d+)|(s[0-9A-Z]{13}))$`)
)

func (r Root) owner(pid int32) device.Owner {
	owner := r.cgroupOwner(pid)
	if owner.SlurmJobID == "" {
		owner.SlurmJobID = r.slurmJobOfAncestor(pid)
	}
	return owner
}

func (r Root) cgroupOwner(pid int32) device.Owner {
	var groups []string
	for _, group := range r.allCgroups(pid) {
		groups = append(groups, group)
	}
	return OwnerOf(slices.Compact(groups)...)
}

// OwnerOf returns the container, pod and Slurm job that the paths of a process's cgroups name.
func OwnerOf(groups ...string) (owner device.Owner) {
	for _, group := range groups {
		found := ownerInPath(group)
		if owner.PodUID == "" && (found.PodUID != "" || owner.ContainerID == "") {
			owner.PodUID = found.PodUID
			owner.ContainerID = found.ContainerID
		}
		owner.SlurmJobID = cmp.Or(owner.SlurmJobID, found.SlurmJobID)
	}
	return owner
}

// ownerInPath returns the outermost of each, because a workload can give any name to the cgroups below its own.
// In a pod the container is the pod's own, even if the whole node runs in a container.
func ownerInPath(group string) (owner device.Owner) {
	find := func(found *string, pattern *regexp.Regexp, element string) bool {
		if *found != "" {
			return false
		}
		if match := pattern.FindStringSubmatch(element); match != nil {
			*found = cmp.Or(match[1:]...)
		}
		return *found != ""
	}
	underSlurm, underUser := false, false
	for element := range strings.SplitSeq(group, "/") {
		if find(&owner.PodUID, podElement, element) {
			owner.ContainerID = ""
		}
		find(&owner.ContainerID, containerElement, element)
		if underSlurm && !underUser {
			find(&owner.SlurmJobID, jobElement, element)
		}
		underSlurm = underSlurm || strings.Contains(element, "slurm")
		// systemd lets each user name the cgroups below user@UID.service.
		underUser = underUser || strings.HasPrefix(element, "user@")
	}
	owner.PodUID = strings.ReplaceAll(owner.PodUID, "_", "-")
	return owner
}

// InHostPIDNamespace reports whether the root's /proc shows the host's pid namespace. Pid 2 is kthreadd only in that namespace.
func (r Root) InHostPIDNamespace() bool {
	return ReadText(r.Path("proc/2/comm")) == "kthreadd" || ReadText(r.Path("proc/1/comm")) == ""
}
