package jobs

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// readTimeout is how long a read of a job's activity may take before the job is unknown.
	readTimeout    = 5 * time.Second
	problemSubject = "stalls of jobs"
)

// spin is the time for which a job has a spinning GPU and no working one. The tracker's lock guards it.
type spin struct {
	activity *Activity
	// quietSince is when the job last advanced, or could not be read.
	quietSince time.Time
	// readBegan is zero unless a read is in progress.
	readBegan time.Time
	// sample and err are the result of the last read. sample is nil before the first.
	sample *Sample
	err    error
}

func (s *spin) hangs() bool { return !s.readBegan.IsZero() && time.Since(s.readBegan) > readTimeout }

// unknown is false without the right to read the job's output, which the collector usually lacks.
func (s *spin) unknown() bool {
	unreadable := s.err != nil && !errors.Is(s.err, os.ErrPermission)
	return s.hangs() || unreadable || (s.sample != nil && s.sample.Oldest.PID == 0)
}

func (t *Tracker) checkForStall(job *tracked, elapsed time.Duration) {
	if job.load != loadSpinning || t.Record == nil {
		job.spin = nil
		if job.load != loadUnknown {
			t.endStall(job)
		}
		return
	}
	if job.spin == nil {
		job.spin = &spin{activity: t.NewActivity(nil), quietSince: time.Now()}
	}
	if elapsed == 0 || job.spin.hangs() {
		job.spin.quietSince = time.Now()
	}
	if job.spin.readBegan.IsZero() {
		job.spin.readBegan = time.Now()
		go t.inspect(job, job.spin, job.Job)
	}
}

// inspect reads what a spinning job does outside its GPUs, and reports a stall with its evidence.
func (t *Tracker) inspect(job *tracked, s *spin, current Job) {
	ctx, cancel := context.WithTimeout(t.ctx, readTimeout)
	defer cancel()
	sample, err := s.activity.Read(ctx, &current)
	var found *client.Evidence
	if t.recordSample(job, s, sample, err) {
		request := current.EvidenceRequest(t.Root)
		request.User = current.UID
		request.Stalled = true
		found = evidence.ForEvent(t.Explainer.Explain(t.ctx, request))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s.readBegan = time.Time{}
	if found != nil && job.spin == s {
		job.incident = rand.Text()
		job.stalledAt = time.Now()
		t.send(job, client.JobStalled, time.Since(s.quietSince), found)
	}
}

// recordSample reports whether a stall has begun.
func (t *Tracker) recordSample(job *tracked, s *spin, sample Sample, err error) (stalled bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	advanced := s.sample != nil && (sample.Busy || sample.Lines > s.sample.Lines)
	isFirst := s.sample == nil
	s.sample = &sample
	s.err = err
	if errors.Is(err, host.ErrNoOutputFile) {
		s.err = nil
	}
	if advanced || s.unknown() {
		s.quietSince = time.Now()
	}
	if advanced && job.spin == s {
		t.endStall(job)
	}
	return !isFirst && job.spin == s && job.incident == "" && time.Since(s.quietSince) >= t.StallAfter
}

func (t *Tracker) endStall(job *tracked) {
	if job.incident == "" {
		return
	}
	state := client.JobWorking
	if job.load == loadIdle {
		state = client.JobIdle
	}
	t.send(job, state, time.Since(job.stalledAt), nil)
	job.incident = ""
}

func (t *Tracker) send(job *tracked, state client.JobState, duration time.Duration, found *client.Evidence) {
	if t.ctx.Err() != nil {
		return
	}
	change := &event.JobChange{Job: job.Job.Job, Time: time.Now(), Incident: job.incident, Duration: duration}
	change.State = state
	t.Record(&event.Event{Job: change, Evidence: found})
}

// updateProblems lists each kind of problem once, however many jobs have it.
func (t *Tracker) updateProblems() {
	var current map[client.ProblemKind]string
	for _, job := range t.tracked {
		if job.spin == nil || (job.spin.err == nil && !job.spin.hangs()) {
			continue
		}
		if current == nil {
			current = map[client.ProblemKind]string{}
		}
		kind, detail := job.spin.problem()
		current[kind] = job.Label() + " has a GPU that is busy on little power, and " + detail
		t.Problems.Set(kind, problemSubject, current[kind])
	}
	for kind := range t.problems {
		if current[kind] == "" {
			t.Problems.Clear(kind, problemSubject)
		}
	}
	t.problems = current
}

func (s *spin) problem() (kind client.ProblemKind, detail string) {
	sentence, atLimit := host.OwnLimit(s.err)
	switch {
	case s.hangs():
		return client.ProblemUnreadable, "its output cannot be read: " + host.ErrHung.Error()
	case atLimit:
		return client.ProblemLimit, sentence
	case errors.Is(s.err, os.ErrPermission):
		return client.ProblemPermission, "the collector may not read its output, so a slow checkpoint can look like a stall: " +
			host.HowToReadOtherUsers
	default:
		return client.ProblemUnreadable, s.err.Error()
	}
}
