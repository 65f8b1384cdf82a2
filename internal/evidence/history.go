package evidence

import (
	"context"
	"slices"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// RankHistory remembers the ranks of one job, because a dead process has no environment. Its zero value is ready for use.
type RankHistory struct {
	// reading is held by the one observation in progress. It guards pids and settled.
	reading sync.Mutex
	pids    []int32
	// settled is true if the same processes were read twice. A process that has just started may still have its parent's variables.
	settled bool

	mu    sync.Mutex
	ranks map[int]rememberedRank
}

type rememberedRank struct {
	host.Instance
	// newestStart is the start of the job's newest process when the rank was last seen.
	newestStart uint64
}

// Observe takes the job's current processes. It never blocks, and costs little while they stay the same.
func (h *RankHistory) Observe(root host.Root, pids []int32) {
	// A single process has no other rank to wait for it.
	if len(pids) < 2 || !h.reading.TryLock() {
		return
	}
	pids = slices.Sorted(slices.Values(pids))
	same := slices.Equal(pids, h.pids)
	if same && h.settled {
		h.reading.Unlock()
		return
	}
	h.pids = pids
	h.settled = same
	go func() {
		defer h.reading.Unlock()
		j := readJob(context.Background(), root, pids, nil)
		j.findRanks()
		h.update(j)
	}()
}

// update records the job's ranks, corrects them by what is remembered, and returns the dead ones.
func (h *RankHistory) update(j *job) (dead []*process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	current := map[int]*process{}
	for _, p := range j.where(func(p *process) bool { return p.found.Rank != nil }) {
		current[*p.found.Rank] = p
	}
	next := map[int]rememberedRank{}
	survivors := 0
	for rank, old := range h.ranks {
		if p := j.byPID[old.PID]; p != nil && p.Instance == old.Instance {
			survivors++
			if p.blocked {
				p.found.IsRank = true
				p.found.Rank = &rank
				current[rank] = p
			}
			continue
		}
		_, running := j.root.Activity(old.Instance)
		// An older process with the rank's number is a helper that the rank has left behind.
		if p := current[rank]; !running && (p == nil || (!p.isWrapper() && p.Start <= old.newestStart)) {
			next[rank] = old
		}
	}
	// The job has started again, or has gone on to its next program.
	if survivors == 0 {
		clear(next)
	}
	for rank, old := range next {
		dead = append(dead, deadRank(old.PID, &rank))
	}
	for rank, p := range current {
		if _, died := next[rank]; died {
			p.found.IsRank = false
			p.found.Rank = nil
		} else {
			next[rank] = rememberedRank{p.Instance, j.processes[len(j.processes)-1].Start}
		}
	}
	h.ranks = next
	return dead
}
