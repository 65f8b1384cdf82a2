package evidence

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// numbering is one way to number the processes: an index into rankVariables and, for Slurm's variable, the step whose tasks count.
type numbering struct{ variable, step int }

func (n numbering) rankOf(p *process) int {
	if p.variables == nil || p.isThisTool() || (n.variable == slurmVariable && p.variables.slurmStep != n.step) {
		return absent
	}
	return p.variables.ranks[n.variable]
}

// findRanks marks one process for each rank. A launcher and a rank's helpers often have the same variables as a rank.
func (j *job) findRanks() {
	chosen, count := j.chooseNumbering()
	// Ranks that set their own variables, as with torch.multiprocessing, can be told only by their GPUs.
	if onGPU := j.where(func(p *process) bool { return p.found.GPU != nil }); count == 0 || (count == 1 && len(onGPU) > 1) {
		for _, p := range onGPU {
			p.found.IsRank = true
		}
		return
	}
	launchers := j.launchers(chosen)
	byRank := map[int]*process{}
	for _, p := range j.processes {
		rank := chosen.rankOf(p)
		if rank == absent || (launchers[p] && p.found.GPU == nil) {
			continue
		}
		// Of equals the oldest stays, because a rank is older than its helpers.
		if best := byRank[rank]; best == nil || p.likelihood() > best.likelihood() {
			byRank[rank] = p
		}
	}
	for rank, p := range byRank {
		p.found.IsRank = true
		p.found.Rank = &rank
		// A request that has a single rank may be about that rank alone.
		if count > 1 && p.variables.slurmHosts <= 1 {
			j.worldSize = p.variables.sizes[chosen.variable]
		}
	}
}

// likelihood orders the processes that have the same rank in their variables.
func (p *process) likelihood() int {
	switch {
	case p.found.GPU != nil:
		return 2
	case !p.isWrapper():
		return 1
	default:
		return 0
	}
}

// chooseNumbering returns the numbering that gives the most different ranks, and their count.
func (j *job) chooseNumbering() (best numbering, count int) {
	var all []numbering
	for variable := range slurmVariable {
		all = append(all, numbering{variable: variable})
	}
	for _, p := range j.processes {
		if v := p.variables; v != nil && v.slurmStep != absent && !slices.Contains(all, numbering{slurmVariable, v.slurmStep}) {
			all = append(all, numbering{slurmVariable, v.slurmStep})
		}
	}
	// The batch script has a rank of 0 and no step, so it comes last.
	for _, n := range append(all, numbering{slurmVariable, absent}) {
		ranks := map[int]bool{absent: true}
		for _, p := range j.processes {
			ranks[n.rankOf(p)] = true
		}
		if len(ranks)-1 > count {
			best = n
			count = len(ranks) - 1
		}
	}
	return best, count
}

// launchers returns the processes that have a descendant with another rank than their own.
func (j *job) launchers(n numbering) map[*process]bool {
	launchers := map[*process]bool{}
	for _, p := range j.processes {
		if parent := j.byPID[p.Parent]; parent != nil && n.rankOf(p) != absent && n.rankOf(p) != n.rankOf(parent) {
			for ; parent != nil && !launchers[parent]; parent = j.byPID[parent.Parent] {
				launchers[parent] = true
			}
		}
	}
	return launchers
}

// addDeadRanks adds the ranks that are known to have died, or that are missing among the numbers of the others.
func (j *job) addDeadRanks(history *RankHistory) {
	if history != nil {
		j.processes = append(j.processes, history.update(j)...)
	}
	live := j.liveRanks()
	if len(live) == 0 || live[0].found.Rank == nil {
		return
	}
	var numbers []int
	for _, p := range j.where(func(p *process) bool { return p.found.Rank != nil }) {
		numbers = append(numbers, *p.found.Rank)
	}
	slices.Sort(numbers)
	if len(numbers) > len(live) || len(numbers) == j.worldSize {
		return
	}
	sibling := j.unnumberedSibling(live[0])
	rank, found := missingRank(numbers, j.worldSize, sibling != nil)
	switch {
	case sibling != nil:
		sibling.found.IsRank = true
		if found {
			sibling.found.Rank = &rank
		}
		if sibling.isDead() && found {
			j.processes = append(j.processes, sibling)
		}
	case found && len(j.missing) == 0 && !j.anyProcessHasRank(rank):
		j.processes = append(j.processes, deadRank(0, &rank))
	}
}

func deadRank(pid int32, rank *int) *process {
	return &process{found: client.ProcessEvidence{PID: pid, IsRank: true, Rank: rank, State: client.ProcessDead}}
}

// unnumberedSibling returns a process with the name and the parent of a rank, but whose environment hangs or is gone.
func (j *job) unnumberedSibling(rank *process) *process {
	for _, p := range j.processes {
		if p.blocked && !p.found.IsRank && p.Parent == rank.Parent && p.Name == rank.Name {
			return p
		}
	}
	if dead := j.root.DeadChildren(rank.Parent, rank.Name); len(dead) == 1 && j.byPID[rank.Parent] != nil {
		return deadRank(dead[0], nil)
	}
	return nil
}

// anyProcessHasRank is true if the rank is the parent of the others, and was taken for a launcher.
func (j *job) anyProcessHasRank(rank int) bool {
	chosen, _ := j.chooseNumbering()
	return slices.ContainsFunc(j.processes, func(p *process) bool { return chosen.rankOf(p) == rank && !p.isWrapper() })
}

// missingRank returns the one number that is missing from sorted ranks, if that is clear: the rest may be on other hosts.
// oneIsMissing is true if there is other evidence of that.
func missingRank(ranks []int, worldSize int, oneIsMissing bool) (rank int, found bool) {
	count := len(ranks)
	first, last := ranks[0], ranks[count-1]
	switch {
	case last <= count && (worldSize == count+1 || oneIsMissing):
		first = 0
	// Two hosts that take ranks in turn have 0 and 2, and 1 and 3.
	case last-first != count || count < 3:
		return 0, false
	}
	for i, rank := range ranks {
		if rank != first+i {
			return first + i, true
		}
	}
	return first + count, true
}
