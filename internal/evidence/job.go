package evidence

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	maxProcesses = 1024
	samples      = 5
)

// wrappers are the programs that start a rank or run beside it, with its variables.
var wrappers = []string{
	"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "busybox", "coreutils", "sleep", "cat", "tee", "tail", "time", "timeout", "sudo", "tini",
	"uv", "pixi", "micromamba", "srun", "mpirun", "mpiexec", "starter", "starter-suid", "nsys", "nvidia-smi",
}

// job holds the processes of a job while its evidence is collected.
type job struct {
	root host.Root
	// processes lists the running processes oldest first, and then the dead ranks.
	processes []*process
	byPID     map[int32]*process
	// worldSize is the number of ranks, if they may all be on this host. Otherwise it is 0.
	worldSize int
	// missing says why the list of processes or ranks may be incomplete. Later steps add what else is missing.
	missing []string
}

type process struct {
	host.Member
	found client.ProcessEvidence
	// variables is nil if the environment cannot be read. blocked is true if that read hangs.
	variables *variables
	blocked   bool
	stack     []client.Frame
	// stackChanged is true if two reads of the stack differed.
	stackChanged bool
}

func (p *process) isWrapper() bool { return slices.Contains(wrappers, p.found.Name) || p.isThisTool() }

// isThisTool is true for `run`, for `explain` in a step of the job, and for their helpers.
func (p *process) isThisTool() bool {
	return p.found.Name == "devicehealth" || p.found.Name == "py-spy"
}

func (p *process) isDead() bool { return p.found.State == client.ProcessDead }

// readJob reads the processes, their descendants, and their variables.
func readJob(ctx context.Context, root host.Root, pids []int32, user *uint32) *job {
	j := &job{root: root, byPID: map[int32]*process{}}
	var roots []host.Instance
	for _, pid := range pids {
		if instance, err := root.Instance(pid); err == nil {
			roots = append(roots, instance)
		}
	}
	for _, instance := range root.Trees(roots) {
		if len(j.processes) == maxProcesses {
			j.missing = append(j.missing, fmt.Sprintf("the processes after the first %d", maxProcesses))
			break
		}
		member, err := root.Member(instance.PID)
		if err != nil || member.Instance != instance || (user != nil && member.UID != *user) {
			continue
		}
		described, _ := root.Describe(ctx, instance.PID, device.Process{})
		p := &process{Member: member, found: client.ProcessEvidence{PID: instance.PID, Name: described.Name, Started: described.Started}}
		j.processes = append(j.processes, p)
		j.byPID[instance.PID] = p
	}
	if err := readVariables(ctx, root, j.processes); err != nil {
		j.missing = append(j.missing, "ranks and wait channels: "+err.Error())
	}
	return j
}

// where returns the processes that meet a condition.
func (j *job) where(condition func(*process) bool) []*process {
	return slices.DeleteFunc(slices.Clone(j.processes), func(p *process) bool { return !condition(p) })
}

func (j *job) liveRanks() []*process {
	return j.where(func(p *process) bool { return p.found.IsRank && !p.isDead() })
}

// workers returns the ranks or, if there are none, every process that may be doing the job's work.
func (j *job) workers() []*process {
	if ranks := j.liveRanks(); len(ranks) > 0 {
		return ranks
	}
	return j.where(func(p *process) bool { return !p.isWrapper() && !p.isDead() })
}

// helpersOf returns the children of the suspects that have no stack yet.
func (j *job) helpersOf(suspects []client.Suspect) []*process {
	return j.where(func(p *process) bool {
		return p.stack == nil && !p.isDead() && !p.isWrapper() && slices.ContainsFunc(suspects, func(s client.Suspect) bool { return s.PID == p.Parent })
	})
}

// sample records the state that each process has most often in a time, and its use of the CPU.
func (j *job) sample(ctx context.Context, window time.Duration) {
	seen := map[*process][]host.Activity{}
	var elapsed time.Duration
	started := time.Now()
	for i := range samples {
		if i > 0 && ctx.Err() == nil {
			time.Sleep(window / (samples - 1))
		}
		elapsed = time.Since(started)
		for _, p := range j.byPID {
			if activity, ok := j.root.Activity(p.Instance); ok {
				seen[p] = append(seen[p], activity)
			}
		}
	}
	for p, activities := range seen {
		used := activities[len(activities)-1].CPUSeconds - activities[0].CPUSeconds
		p.found.CPU = math.Round(100*used/max(elapsed, window).Seconds()) / 100
		counts := map[host.Activity]int{}
		most := 0
		for _, activity := range activities {
			activity.CPUSeconds = 0
			counts[activity]++
			if counts[activity] > most {
				most = counts[activity]
				p.found.State = activity.State
				p.found.WaitChannel = activity.WaitChannel
			}
		}
		// A process that waits in a loop wakes up now and then.
		p.found.Changing = most < samples-1
	}
}

// describe sets the processes, the groups and the suspects of the evidence.
func (j *job) describe(e *client.Evidence) {
	var groups stackGroups
	e.Processes = nil
	for _, p := range j.where(func(p *process) bool { return !p.isThisTool() }) {
		found := p.found
		found.Group = groups.add(p.stack)
		found.Changing = found.Changing || p.stackChanged
		e.Processes = append(e.Processes, found)
	}
	e.Groups = groups.list
	conclude(e)
}
