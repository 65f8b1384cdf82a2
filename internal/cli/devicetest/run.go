// Package devicetest runs work on idle devices, and judges whether they give right answers at the expected speed.
package devicetest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const (
	// firstReadTimeout limits the read before the test.
	firstReadTimeout = 30 * time.Second
	// These limit the read after the test, and each request to the collector.
	lastReadTimeout, collectorTimeout = 2 * time.Second, 4 * time.Second
)

// Request says which devices to test, and how.
type Request struct {
	// Host lists the devices, from Collector or from a direct read. RootPath is as for a direct read.
	Host     *client.Devices
	RootPath string
	// Collector is nil if none runs. It is told the results.
	Collector *client.Client
	// Selectors is empty for every GPU.
	Selectors []inventory.Selector
	// OpenCLNamed is true if the user has asked for the backend opencl, which the collector may not run.
	OpenCLNamed bool
	Level       device.TestLevel
	// Clear clears the latched faults of each device that passes. It needs the level full.
	Clear bool
	// Commands are the operator's own tests, as shell commands.
	Commands []string
	// Progress is told each step of a device, and "" when the device waits or has ended. It may be nil, and is called concurrently.
	Progress func(label, step string)
}

// run is one call of [Run].
type run struct {
	*Request
	subjects []*subject
}

// subject is a device under test. Its outcome is [Passed] until something goes wrong.
type subject struct {
	Result
	// known is the device in [Request.Host].
	known  *device.Snapshot
	probe  *testProbe
	memory memoryPlan
	// slow is why the device's slowSpeed is too low. It counts only if no other work can explain it.
	slow          error
	slowSpeed     tester.Speed
	speedCompared bool
}

// Run tests the devices. When the context ends, the unfinished tests become [Unknown], and Run needs
// a few more seconds. The Slurm job in SLURM_JOB_ID does not count as a user of a device.
func Run(ctx context.Context, request *Request) *Report {
	if slices.ContainsFunc(request.Host.Backends, func(b client.Backend) bool { return b.Problem == device.ReasonPaused }) {
		return NewReport(request.Level, nil, "the collector is paused, and a test could block a reset: run 'devicehealth resume' first")
	}
	r := &run{Request: request}
	problems := r.selectSubjects(ctx)
	if len(r.subjects) > 0 {
		r.test(ctx)
	}
	var results []*Result
	for _, s := range r.subjects {
		results = append(results, &s.Result)
	}
	return NewReport(r.Level, results, problems...)
}

func (r *run) test(ctx context.Context) {
	// The collector's list of processes is up to an interval old, and without a collector nothing else receives the driver's errors.
	reader := direct.Start(ctx, direct.Settings{RootPath: r.RootPath, Timeout: firstReadTimeout, Processes: true, Quick: true})
	defer reader.Stop()
	before := hostState{known: *r.Host, local: reader.Read(ctx)}
	for _, s := range r.subjects {
		s.end(r.checkIdle(s, &before))
	}
	started := r.passing()

	r.runKernels(ctx)
	for _, s := range started {
		r.runCommands(ctx, s)
	}

	// A fault that was found before Ctrl-C or the deadline is still reported.
	ctx = context.WithoutCancel(ctx)
	after := r.readAgain(ctx, reader)
	for _, s := range started {
		r.judge(s, &before, after)
	}
	for _, s := range r.passing() {
		if !s.speedCompared {
			s.Notes = append(s.Notes, "its speed was not judged, because no sibling or earlier test could be compared with it")
		}
	}
	r.record(ctx)
}

func (r *run) runKernels(ctx context.Context) {
	defer inParallel(r.subjects, (*subject).closeProbe)
	inParallel(r.passing(), func(s *subject) { s.end(r.open(ctx, s)) })
	// Speeds come first, so that they do not depend on how much a level heats the device.
	r.measureSpeeds(ctx)
	inParallel(r.passing(), func(s *subject) { s.end(r.verify(ctx, s)) })
}

// passing returns the subjects whose test goes on.
func (r *run) passing() []*subject {
	return slices.DeleteFunc(slices.Clone(r.subjects), (*subject).hasEnded)
}

func (s *subject) hasEnded() bool { return s.Outcome != Passed }

func inParallel[T any](items []T, do func(T)) {
	var all sync.WaitGroup
	for _, item := range items {
		all.Go(func() { do(item) })
	}
	all.Wait()
}

func (r *run) progressOf(s *subject) func(step string) {
	return func(step string) {
		if r.Progress != nil {
			r.Progress(s.Label(), step)
		}
	}
}
