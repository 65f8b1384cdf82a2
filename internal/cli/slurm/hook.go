// Package slurm drains a Slurm node whose devices are unfit for work, and resumes it when they are fit again.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/devicetest"
)

// untestedNote follows the diagnosis in the reason of a node that is fit, but whose test cannot run.
const untestedNote = "; now fit, but not tested: "

// Kind is the program that Slurm runs the hook as.
type Kind uint8

// The kinds.
const (
	HealthCheck Kind = iota
	Prolog
	Epilog
)

// Hook is one run of a health check, a prolog or an epilog.
type Hook struct {
	Kind Kind
	// Node is Slurm's name for this host, and JobID is the job to requeue. Each may be empty.
	Node, JobID string
	// GPUs, if set, replaces the number in the node's Gres.
	GPUs   *int
	DryRun bool
	// Timeout limits the whole run. Each step has a share, so that one step that hangs leaves time for the others.
	Timeout  time.Duration
	LockFile string

	AskCollector func(context.Context) (client.Devices, error)
	// ReadDirectly is nil if this process may not see every device.
	ReadDirectly func(ctx context.Context, timeout time.Duration) client.Devices
	// Test is nil if a node is resumed without a test. direct says that no collector has listed the devices.
	Test func(ctx context.Context, devices *client.Devices, direct bool) *devicetest.Report
	// Print shows a line. Log also keeps it where an administrator can find it later.
	Print, Log func(line string)

	unfit atomic.Bool
}

// Run returns the exit status. Slurm drains a node whose prolog or epilog fails, with a reason that this program
// never resumes. So only a health check fails because of an error, and a prolog fails only to keep its job off.
func (h *Hook) Run(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, h.Timeout)
	defer cancel()
	var failed atomic.Bool
	done := make(chan struct{})
	// A read of a driver's file, or a write to the log, can block whatever the context says.
	go func() {
		defer close(done)
		if err := h.run(ctx); err != nil {
			failed.Store(true)
			h.Log(err.Error())
		}
	}()
	select {
	case <-done:
	case <-time.After(h.Timeout + time.Second):
		failed.Store(true)
		h.Print(fmt.Sprintf("did not finish in %v", h.Timeout))
	}
	if h.Kind == HealthCheck && failed.Load() || h.Kind == Prolog && h.unfit.Load() && !h.DryRun {
		return 1
	}
	return 0
}

func (h *Hook) run(ctx context.Context) error {
	if h.Node == "" {
		h.Node = h.findNodeName(ctx)
	}
	// A prolog must judge the devices even if the controller does not answer.
	n, err := h.readNode(ctx)
	if h.Kind != Prolog && err == nil && n.isManagedByOthers() {
		h.leaveAlone(n)
		return nil
	}
	j := h.judge(ctx, n)
	show := h.Print
	if j.Outcome == check.Unknown {
		show = h.Log
	}
	show(fmt.Sprintf("%s: %s", j.Outcome, j.Diagnosis))
	switch {
	case j.Outcome == check.Unfit:
		h.unfit.Store(true)
		// A run that is about to resume the node must finish first. One that holds the lock for longer judges the node again.
		unlock, _ := lock(h.LockFile, h.Timeout/10)
		defer unlock()
		err = h.drain(ctx, j)
		if h.Kind == Prolog && h.JobID != "" {
			if failure := h.Requeue(ctx); failure != nil {
				err = errors.Join(err, fmt.Errorf("job %s cannot be requeued, and Slurm will cancel or hold it: %w", h.JobID, failure))
			}
		}
	case j.Outcome == check.Fit && h.mayResume(n, j):
		return h.testAndResume(ctx, j)
	}
	return err
}

func (h *Hook) leaveAlone(n node) { h.Print(fmt.Sprintf("%s is left as it is: %v", h.Node, n)) }

// drain reads the node again, because an administrator may have drained it while the devices were read.
func (h *Hook) drain(ctx context.Context, j *judgment) error {
	n, err := h.readNode(ctx)
	switch {
	case err != nil:
		return err
	// A driver that is being reloaded hides a device's fault, and must not replace it as the reason.
	case n.hasOthersReason(), n.hasOwnDrain() && !j.hasFaultyDevice():
		h.leaveAlone(n)
		return nil
	default:
		return h.setReason(ctx, n, j.Diagnosis)
	}
}

// mayResume is for a node that is fit.
func (h *Hook) mayResume(n node, j *judgment) bool {
	switch {
	case !n.hasOwnDrain():
	case n.isManagedByOthers():
		h.leaveAlone(n)
	case j.direct && !n.drainedFor(check.DriverFailed) && !n.drainedFor(check.TooFewGPUs):
		h.Log(h.Node + " stays drained until the collector finds it fit: a direct read can miss latched and recurring faults")
	case h.Test != nil && n.hasState("ALLOCATED", "MIXED"):
		// A job's GPU may look idle, and the test would take its memory.
		h.Print(h.Node + " stays drained until its jobs have ended, and it can be tested")
	default:
		return true
	}
	return false
}

func (h *Hook) testAndResume(ctx context.Context, j *judgment) error {
	unlock, acquired := lock(h.LockFile, 0)
	defer unlock()
	if !acquired {
		h.Print("another run is testing or changing " + h.Node)
		return nil
	}
	// Another run may have resumed the node before this one had the lock, so that it has jobs again.
	n, err := h.readNode(ctx)
	if err != nil || !h.mayResume(n, j) {
		return err
	}
	switch report := h.test(ctx, j); report.Outcome {
	case devicetest.Failed:
		return h.drain(ctx, failedTest(report))
	case devicetest.Unknown:
		return h.noteUntested(ctx, report)
	case devicetest.Passed:
	}
	if j = h.judge(ctx, n); j.Outcome == check.Unfit {
		return h.drain(ctx, j)
	}
	if n, err = h.readNode(ctx); err != nil || j.Outcome != check.Fit || !h.mayResume(n, j) {
		return err
	}
	return h.change(ctx, fmt.Sprintf("resumed %s, which was drained for %s", h.Node, n.reason), "update", "NodeName="+h.Node, "State=RESUME")
}

// test passes if there is nothing to do.
func (h *Hook) test(ctx context.Context, j *judgment) *devicetest.Report {
	if h.Test == nil || !slices.ContainsFunc(j.devices.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindGPU }) {
		return &devicetest.Report{Outcome: devicetest.Passed}
	}
	if h.DryRun {
		h.Print("dry run, would have tested the GPUs first")
		return &devicetest.Report{Outcome: devicetest.Passed}
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(-h.Timeout/5))
	defer cancel()
	report := h.Test(ctx, &j.devices, j.direct)
	h.Log(fmt.Sprintf("test %s: %s", report.Outcome, report.Reason))
	return report
}

func failedTest(report *devicetest.Report) *judgment {
	return &judgment{Finding: check.Finding{Outcome: check.Unfit, Diagnosis: report.Reason, Fault: device.Fault{State: device.StateFailed}}}
}

// noteUntested says in the node's reason why it is not resumed.
func (h *Hook) noteUntested(ctx context.Context, report *devicetest.Report) error {
	n, err := h.readNode(ctx)
	if err != nil || !n.hasOwnDrain() || n.isManagedByOthers() {
		return err
	}
	diagnosis, _, _ := strings.Cut(strings.TrimPrefix(n.reason, reasonPrefix), untestedNote)
	return h.setReason(ctx, n, fmt.Sprintf("%.*s%s%s", maxReasonLength/2, diagnosis, untestedNote, report.Reason))
}
