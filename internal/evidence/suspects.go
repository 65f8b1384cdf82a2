package evidence

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// A GPU that waits in a collective looks fully busy.
const busyUtilization, idleUtilization = 0.9, 0.05

var (
	// collectiveFunction matches the functions in which a rank waits for the others. DDP and FSDP communicate during backward.
	collectiveFunction = regexp.MustCompile(`(?i)all_?(reduce|gather|to_?all)|reduce_?scatter|barrier|broadcast|collective|^(backward|_engine_run_backward)$`)
	// collectiveFiles have only such functions.
	collectiveFiles = []string{"torch/distributed/distributed_c10d.py", "torch/distributed/rendezvous.py", "torch/nn/parallel/distributed.py"}
)

// inCollective looks at the innermost frame of the job's own code, and at the library frames that it has called.
// Frames further out do not count: a hook that backward has called is not waiting for other ranks.
func inCollective(stack []client.Frame) bool {
	for i, frame := range stack {
		if collectiveFunction.MatchString(frame.Function) || (i == 0 && slices.Contains(collectiveFiles, frame.File)) {
			return true
		}
		if !frame.Library {
			break
		}
	}
	return false
}

func loadsData(stack []client.Frame) bool {
	return slices.ContainsFunc(stack, func(f client.Frame) bool { return strings.HasPrefix(f.File, "torch/utils/data/") })
}

type processList []*client.ProcessEvidence

func (l processList) split(condition func(*client.ProcessEvidence) bool) (matching, rest processList) {
	for _, p := range l {
		if condition(p) {
			matching = append(matching, p)
		} else {
			rest = append(rest, p)
		}
	}
	return matching, rest
}

func (l processList) all(condition func(*client.ProcessEvidence) bool) bool {
	_, rest := l.split(condition)
	return len(rest) == 0
}

// conclude orders the processes and the groups, and names the suspects.
func conclude(e *client.Evidence) {
	slices.SortStableFunc(e.Processes, func(a, b client.ProcessEvidence) int { return cmp.Compare(position(&a), position(&b)) })
	groups := map[int]*client.StackGroup{}
	for i := range e.Groups {
		e.Groups[i].Ranks = nil
		groups[e.Groups[i].ID] = &e.Groups[i]
	}
	var processes processList
	for i := range e.Processes {
		p := &e.Processes[i]
		processes = append(processes, p)
		if group := groups[p.Group]; group != nil && p.Rank != nil {
			group.Ranks = append(group.Ranks, *p.Rank)
		}
	}
	suspects, reason := findSuspects(processes, groups)
	e.Suspects = []client.Suspect{}
	for _, p := range suspects {
		suspect := client.Suspect{Host: cmp.Or(p.Host, e.Host), PID: p.PID, Rank: p.Rank, Reason: reason}
		if group := groups[p.Group]; group != nil {
			own := slices.IndexFunc(group.Stack, func(f client.Frame) bool { return !f.Library })
			suspect.Location = group.Stack[max(own, 0)].String()
		}
		e.Suspects = append(e.Suspects, suspect)
	}
	// The groups of helpers come last.
	size := func(g client.StackGroup) int { return cmp.Or(len(g.Ranks), math.MaxInt) }
	slices.SortStableFunc(e.Groups, func(a, b client.StackGroup) int { return cmp.Compare(size(a), size(b)) })
}

// position puts the ranks first, by their numbers.
func position(p *client.ProcessEvidence) int {
	switch {
	case p.Rank != nil:
		return *p.Rank
	case p.IsRank:
		return math.MaxInt - 1
	default:
		return math.MaxInt
	}
}

// conditions each make a rank a suspect, unless every rank has it. The first that applies is used.
var conditions = []struct {
	reason client.SuspectReason
	has    func(*client.ProcessEvidence) bool
}{
	{client.SuspectStopped, func(p *client.ProcessEvidence) bool { return p.State == client.ProcessStopped }},
	{client.SuspectFaultyDevice, func(p *client.ProcessEvidence) bool { return p.GPU != nil && p.GPU.Failed }},
	{client.SuspectUninterruptibleSleep, func(p *client.ProcessEvidence) bool {
		return p.State == client.ProcessUninterruptibleSleep && !p.Changing
	}},
}

func findSuspects(processes processList, groups map[int]*client.StackGroup) (processList, client.SuspectReason) {
	ranks, _ := processes.split(func(p *client.ProcessEvidence) bool { return p.IsRank })
	hasRanks := len(ranks) > 0
	if !hasRanks {
		ranks = processes
	}
	dead, live := ranks.split(func(p *client.ProcessEvidence) bool { return p.State == client.ProcessDead })
	// If most ranks have ended, they have probably finished.
	if len(dead) > 0 && len(dead) <= len(live) {
		return dead, client.SuspectDead
	}
	for _, condition := range conditions {
		if matching, rest := live.split(condition.has); len(matching) > 0 && (len(rest) > 0 || len(matching) == 1) {
			return matching, condition.reason
		}
	}
	if !hasRanks || len(live) < 2 {
		return nil, 0
	}
	var outside processList
	if live.all(func(p *client.ProcessEvidence) bool { return groups[p.Group] != nil }) {
		outside = outsideByStack(live, groups)
	} else if outside = outsideByGPU(live); outside == nil {
		outside = outsideByWaitChannel(live)
	}
	return outside, client.SuspectOutsideCollective
}

// few reports whether some ranks are the exception, and the rest all stand still.
func few(some, rest processList) bool {
	return len(some) > 0 && len(some) <= max(1, len(rest)/3) && rest.all(func(p *client.ProcessEvidence) bool { return !p.Changing })
}

// splitByMajority separates the ranks that have the most common value. It returns nothing unless the others are few.
func splitByMajority[Value comparable](ranks processList, valueOf func(*client.ProcessEvidence) Value) (others, majority processList) {
	counts := map[Value]int{}
	var common Value
	for _, p := range ranks {
		counts[valueOf(p)]++
		if counts[valueOf(p)] > counts[common] {
			common = valueOf(p)
		}
	}
	majority, others = ranks.split(func(p *client.ProcessEvidence) bool { return valueOf(p) == common })
	if len(majority) < 2 || !few(others, majority) {
		return nil, nil
	}
	return others, majority
}

func outsideByStack(ranks processList, groups map[int]*client.StackGroup) processList {
	waiting := map[int]bool{}
	for id, group := range groups {
		waiting[id] = inCollective(group.Stack)
	}
	waits := func(p *client.ProcessEvidence) bool { return waiting[p.Group] }
	inside, outside := ranks.split(waits)
	if few(outside, inside) {
		return outside
	}
	others, majority := splitByMajority(ranks, func(p *client.ProcessEvidence) int { return p.Group })
	switch {
	case len(others) == 0:
		return nil
	case waits(majority[0]):
		// The others wait in a different collective, unless they are still working.
		if others.all(func(p *client.ProcessEvidence) bool { return !p.Changing }) {
			return others
		}
	// NCCL's calls return at once, so ranks wait at whichever line next needs a result.
	case len(inside) == 0 && !loadsData(groups[majority[0].Group].Stack) && !majority.all(gpuIsIdle):
		return others
	}
	return nil
}

func gpuIsIdle(p *client.ProcessEvidence) bool {
	return p.GPU != nil && p.GPU.Utilization != nil && *p.GPU.Utilization <= idleUtilization
}

func gpuIsBusy(p *client.ProcessEvidence) bool {
	return p.GPU != nil && p.GPU.Utilization != nil && *p.GPU.Utilization >= busyUtilization
}

func outsideByGPU(ranks processList) processList {
	if idle, rest := ranks.split(gpuIsIdle); few(idle, rest) && rest.all(gpuIsBusy) {
		return idle
	}
	return nil
}

// outsideByWaitChannel cannot see a deadlock, because a lock and a collective are both a wait on a futex.
func outsideByWaitChannel(ranks processList) processList {
	if !ranks.all(func(p *client.ProcessEvidence) bool { return p.WaitChannel != "" || p.State == client.ProcessRunning }) {
		return nil
	}
	others, majority := splitByMajority(ranks, func(p *client.ProcessEvidence) string { return p.WaitChannel })
	differs := func(p *client.ProcessEvidence) bool {
		return !p.Changing && (p.State == client.ProcessRunning || strings.Contains(p.WaitChannel, "nanosleep") || strings.Contains(majority[0].WaitChannel, "futex"))
	}
	if len(others) > 0 && majority[0].State != client.ProcessUninterruptibleSleep && others.all(differs) {
		return others
	}
	return nil
}
