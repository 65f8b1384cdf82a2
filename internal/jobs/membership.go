package jobs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	slurmStep = "slurmstepd"
	// maxDepth limits the ancestors that are read for one process.
	maxDepth = 32
)

var (
	// A process tree ends below these programs, because their children have nothing to do with each other.
	serverName = regexp.MustCompile(`^(systemd|init|sshd.*|tmux.*|(?i:screen)|crond?|atd|supervisord|jupyter.*|raylet)$`)
	// An interactive shell gives each command its own process group. A script's commands share one.
	shellName = regexp.MustCompile(`^(a|ba|c|da|fi|k|tc|z)?sh$`)
)

// membership is the job of one process. It is found once, because a process on a GPU already has its final parent and cgroup.
type membership struct {
	key key
	// uid is nil if it cannot be read.
	uid          *uint32
	process, top host.Instance
	// topName and topStarted describe top.
	topName    string
	topStarted time.Time
}

func membershipOf(root host.Root, process *device.Process) membership {
	m := membership{process: host.Instance{PID: int32(process.PID)}, topName: process.Name, topStarted: process.Started}
	m.top = m.process
	owner := process.Owner
	if member, err := root.Member(m.process.PID); err == nil {
		if member.InUserCgroup() && owner.SlurmJobID == "" {
			m.key.namedBy = fmt.Sprint(member.UID)
		}
		m.uid = &member.UID
		m.process = member.Instance
		m.top = topOf(root, member, owner != device.Owner{})
	}
	if m.top != m.process {
		top, _ := root.Describe(context.Background(), m.top.PID, device.Process{})
		m.topName = top.Name
		m.topStarted = top.Started
	}
	switch {
	case owner.SlurmJobID != "":
		m.key.kind, m.key.id = client.JobSlurm, owner.SlurmJobID
	case owner.PodUID != "":
		m.key.kind, m.key.id = client.JobPod, owner.PodUID
	case owner.ContainerID != "":
		m.key.kind, m.key.id = client.JobContainer, owner.ContainerID
	default:
		m.key = key{kind: client.JobProcess, id: fmt.Sprint("process-", m.top.PID), start: m.top.Start}
	}
	return m
}

// topOf returns the topmost ancestor that belongs to the same job as a process. hasOwner is false for a bare process tree.
func topOf(root host.Root, member host.Member, hasOwner bool) host.Instance {
	// Whatever started the collector also starts unrelated programs.
	own := append(root.Ancestors(root.Self()), root.Self())
	for depth := 0; depth < maxDepth && member.Parent > 1 && !slices.Contains(own, member.Parent); depth++ {
		parent, err := root.Member(member.Parent)
		if err != nil || parent.Start > member.Start || parent.UID != member.UID || parent.Cgroups != member.Cgroups || strings.HasPrefix(parent.Name, slurmStep) {
			break
		}
		if !hasOwner && (serverName.MatchString(parent.Name) || (shellName.MatchString(parent.Name) && parent.Group != member.Group)) {
			break
		}
		member = parent
	}
	return member.Instance
}
