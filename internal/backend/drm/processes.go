package drm

import (
	"maps"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// maxProcessWait is how long a card's readings wait for its processes.
	maxProcessWait = 400 * time.Millisecond
	// idleSearchInterval is how often new processes are searched for while a card is idle and its memory use is constant.
	idleSearchInterval = 30 * time.Second
)

// processReader reads the processes on one card. A read of fdinfo takes locks that the process may hold,
// so it runs in a goroutine of its own, and a process that hangs never makes the card seem to.
type processReader struct {
	settings   *backend.Settings
	finder     *descriptorFinder
	address    string
	integrated bool

	// pending is nil unless a read is running or its result has not been taken.
	pending chan []device.Process
	// lastPIDs holds the last result without its readings, and lastMemory is the card's memory use at that time.
	lastPIDs   []device.Process
	lastMemory float64

	// Only the goroutine uses the fields below.
	kfd kfdReader
	// newer and older hold earlier reads. A read that comes early is compared with the older one.
	newer, older clientSample
}

type clientSample struct {
	at   time.Time
	byID map[string]*clientUse
}

// read is given the card's own readings. If the processes cannot be read in time, it returns the last ones without readings.
func (r *processReader) read(card device.Readings) []device.Process {
	select {
	case late := <-r.pending:
		r.remember(late)
	default:
	}
	if r.pending != nil {
		return slices.Clone(r.lastPIDs)
	}
	utilization, hasUtilization := card.Value(device.ComputeUtilization)
	memory, _ := card.Value(device.MemoryUsed)
	var maxSearchAge time.Duration
	if hasUtilization && utilization < idleUtilization && memory == r.lastMemory {
		maxSearchAge = idleSearchInterval
	}
	r.lastMemory = memory

	pending := make(chan []device.Process, 1)
	r.pending = pending
	go func() { pending <- r.readNow(maxSearchAge) }()
	select {
	case processes := <-pending:
		r.remember(processes)
		r.reportHidden(len(processes) == 0 && utilization >= idleUtilization && !r.integrated)
		return processes
	case <-time.After(min(maxProcessWait, r.settings.Timeout/2)):
		return slices.Clone(r.lastPIDs)
	}
}

// reportHidden names the missing rights only while they matter, because most hosts never need them.
func (r *processReader) reportHidden(busyWithNoProcess bool) {
	subject := "processes on " + r.address
	if busyWithNoProcess && r.finder.denied.Load() && !host.MayReadOtherUsers() {
		r.settings.Problems.Set(client.ProblemPermission, subject, "the GPU is busy, and other users' processes cannot be read: "+host.HowToReadOtherUsers)
	} else {
		r.settings.Problems.Clear(client.ProblemPermission, subject)
	}
}

func (r *processReader) remember(processes []device.Process) {
	r.pending = nil
	r.lastPIDs = make([]device.Process, len(processes))
	for i := range processes {
		r.lastPIDs[i].PID = processes[i].PID
	}
}

// processUse is the sum of one process's clients.
type processUse struct {
	memory            float64
	hasMemory, worked bool
	// utilization is by group of engines. It is nil until a client has been read twice.
	utilization map[string]float64
}

func (r *processReader) readNow(maxSearchAge time.Duration) []device.Process {
	uses := r.readClients(r.finder.find(r.address, maxSearchAge))
	for pid, memory := range r.kfd.memoryByPID() {
		// fdinfo counts the same memory again, and graphics too. It does not count the time that ROCm's queues work.
		if uses[pid].worked {
			memory = max(memory, uses[pid].memory)
		}
		uses[pid] = processUse{memory: memory, hasMemory: true, worked: uses[pid].worked}
	}
	var processes []device.Process
	for _, pid := range slices.Sorted(maps.Keys(uses)) {
		use := uses[pid]
		// Programs open every card to list them, and the collector's OpenCL probe does too.
		if (use.memory == 0 && !use.worked) || r.settings.Root.RunsOwnExecutable(int32(pid)) {
			continue
		}
		p := device.Process{PID: pid}
		if use.hasMemory && device.MemoryUsed.Plausible(use.memory) {
			p.Readings.Add(device.MemoryUsed, use.memory)
		}
		if use.utilization != nil {
			busiest := 0.0
			for _, share := range use.utilization {
				busiest = max(busiest, share)
			}
			p.Readings.Add(device.ComputeUtilization, min(busiest, 1))
		}
		processes = append(processes, p)
	}
	return processes
}

// readClients counts a client that several descriptors or processes share once, for the first of them.
func (r *processReader) readClients(descriptors []descriptor) map[int]processUse {
	sample := clientSample{at: time.Now(), byID: map[string]*clientUse{}}
	if sample.at.Sub(r.newer.at) >= min(r.settings.Interval/2, minRateSpan) {
		r.older, r.newer = r.newer, sample
	}
	uses := map[int]processUse{}
	for _, d := range descriptors {
		c := parseClientUse(host.ReadText(d.infoFile))
		if c.address != r.address || c.id == "" || sample.byID[c.id] != nil {
			continue
		}
		sample.byID[c.id] = &c
		use := uses[d.pid]
		memory, hasMemory := c.gpuMemory(r.integrated)
		use.memory += memory
		use.hasMemory = use.hasMemory || hasMemory
		use.worked = use.worked || c.hasWorked()
		if before := r.older.byID[c.id]; before != nil {
			if use.utilization == nil {
				use.utilization = map[string]float64{}
			}
			c.addUtilization(before, sample.at.Sub(r.older.at), use.utilization)
		}
		uses[d.pid] = use
	}
	return uses
}
