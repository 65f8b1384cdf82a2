package host

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// slurmSearchInterval is how often all processes are searched for Slurm's daemons.
const slurmSearchInterval = 30 * time.Second

// SlurmFinder finds the running steps of Slurm jobs, without asking Slurm. It is not safe for concurrent use.
//
// Each slurmstepd detaches from slurmd, and so becomes the child of one of slurmd's ancestors, usually pid 1.
// Between searches of all processes, only those ancestors' children are listed. On a host without Slurm there are none.
type SlurmFinder struct {
	root       Root
	searchedAt time.Time
	ancestors  map[int32]bool
	// others counts how often each process was found not to be Slurm's.
	others map[int32]int
	steps  map[int32]SlurmStep
}

// NewSlurmFinder returns a finder that has read nothing yet.
func (r Root) NewSlurmFinder() *SlurmFinder { return &SlurmFinder{root: r} }

// Steps returns the steps of each job by the job's id, oldest first.
func (f *SlurmFinder) Steps() map[string][]SlurmStep {
	searchDue := time.Since(f.searchedAt) >= slurmSearchInterval
	if searchDue {
		f.search()
	}
	known := f.steps
	f.steps = map[int32]SlurmStep{}
	for _, pid := range f.candidates() {
		// What is known of a pid is checked after each search, because pids are reused.
		if searchDue {
			delete(f.others, pid)
		}
		step, ok := known[pid]
		// A step moves to the job's cgroup after it has set its title.
		if !ok || searchDue || step.IsNew() {
			step, ok = f.read(pid, step)
		}
		if ok {
			f.steps[pid] = step
		}
	}
	if len(f.steps) == 0 {
		return nil
	}
	byJob := map[string][]SlurmStep{}
	oldestFirst := func(a, b SlurmStep) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.PID, b.PID)) }
	for _, step := range slices.SortedFunc(maps.Values(f.steps), oldestFirst) {
		byJob[step.JobID] = append(byJob[step.JobID], step)
	}
	return byJob
}

// read keeps a known step whose title cannot be read in time.
func (f *SlurmFinder) read(pid int32, known SlurmStep) (SlurmStep, bool) {
	if !f.isSlurmDaemon(pid) {
		return SlurmStep{}, false
	}
	if step, ok := f.root.slurmStep(pid); ok {
		return step, true
	}
	return known, known.PID != 0
}

func (f *SlurmFinder) candidates() (pids []int32) {
	if len(f.ancestors) == 0 {
		return nil
	}
	childrenOf := f.root.childLister(sync.OnceValue(f.root.Scan))
	for ancestor := range f.ancestors {
		pids = append(pids, childrenOf(ancestor)...)
	}
	return pids
}

// search finds the ancestors of Slurm's daemons.
func (f *SlurmFinder) search() {
	f.searchedAt = time.Now()
	pids, _ := process.PidsWithContext(f.root.Context(context.Background())) // A host without /proc has no Slurm.
	others := make(map[int32]int, len(pids))
	for _, pid := range pids {
		others[pid] = f.others[pid]
	}
	f.others = others
	f.ancestors = map[int32]bool{}
	for _, pid := range pids {
		if !f.isSlurmDaemon(pid) {
			continue
		}
		ancestors := f.root.Ancestors(pid)
		// A task has slurmstepd's name until it starts its program.
		if len(ancestors) > 0 && f.name(ancestors[0]) == stepDaemon {
			continue
		}
		for _, ancestor := range ancestors {
			f.ancestors[ancestor] = true
		}
	}
}

// isSlurmDaemon reads another process's name only twice. The first time, the process may not have started its program yet.
func (f *SlurmFinder) isSlurmDaemon(pid int32) bool {
	if f.others[pid] >= 2 {
		return false
	}
	if name := f.name(pid); (name == "slurmd" || name == stepDaemon) && f.root.OwnedBy(pid, 0) {
		return true
	}
	f.others[pid]++
	return false
}

func (f *SlurmFinder) name(pid int32) string {
	var page Page
	return string(bytes.TrimSpace(page.Read(f.root.Path("proc", strconv.Itoa(int(pid)), "comm"))))
}
