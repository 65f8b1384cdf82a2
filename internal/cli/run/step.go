package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	stepRetention     = 7 * 24 * time.Hour
	claimPollInterval = 20 * time.Millisecond
)

// sharedStep lets the tasks of one srun count each other's progress, because often only one rank prints.
//
// A task that makes progress writes a new random text to a file in the user's cache directory, which a cluster's hosts
// usually share. Only task 0 creates the step's directory. A host that does not share it thus finds no file, and
// reports no stall, where it would otherwise find a file that never changes.
type sharedStep struct {
	job, number, task int
	dir               string
	// interval is the least time between two writes. stallWait limits the wait for another task's evidence and command.
	interval, stallWait time.Duration
	advanced            chan struct{}
	// written is the text that this task wrote last, and seen the one that it read last.
	written, seen atomic.Pointer[string]
	// total counts the changes by other tasks. Only reads use it, and they never overlap.
	total uint64
	// stalls counts the stalls since the text changed, and claim is the file that stands for the latest one.
	stalls atomic.Int32
	claim  atomic.Pointer[string]
}

func numberIn(variable string) (int, bool) {
	number, err := strconv.ParseUint(os.Getenv(variable), 10, 31)
	return int(number), err == nil
}

// findSharedStep returns nil unless this is one of several tasks of a step, and progress comes from its output.
func findSharedStep(config *Config) *sharedStep {
	job, inJob := numberIn("SLURM_JOB_ID")
	number, inStep := numberIn("SLURM_STEP_ID")
	task, isTask := numberIn("SLURM_PROCID")
	tasks, known := numberIn("SLURM_STEP_NUM_TASKS")
	if !known {
		tasks, _ = numberIn("SLURM_NTASKS")
	}
	if !inJob || !inStep || !isTask || tasks < 2 || config.ProgressFile != "" {
		return nil
	}
	name := fmt.Sprintf("%s-%d.%d", filepath.Base("slurm-"+os.Getenv("SLURM_CLUSTER_NAME")), job, number)
	interval := supervisor.PollInterval(config.StallTimeout)
	return &sharedStep{
		job: job, number: number, task: task, dir: filepath.Join(stepsDir(), name), advanced: make(chan struct{}, 1),
		interval: interval, stallWait: evidence.Timeout + config.OnStallTimeout + 2*interval,
	}
}

// stepsDir falls back to a temporary directory, which serves a step on one host. Another user may have created that first.
func stepsDir() string {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "devicehealth", "steps")
	if err == nil && os.MkdirAll(dir, 0o700) == nil {
		return dir
	}
	dir = filepath.Join(os.TempDir(), fmt.Sprint("devicehealth-steps-", os.Getuid()))
	_ = os.Mkdir(dir, 0o700) // Another task may have created it.
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() || !isOwn(info) {
		// Nothing can be created here.
		return os.DevNull
	}
	return dir
}

// String implements [supervisor.Source].
func (s *sharedStep) String() string { return filepath.Join(s.dir, "progress") }

// share writes this task's progress until the context ends. The first progress after a pause is written at once.
func (s *sharedStep) share(ctx context.Context, warn func(error)) {
	if s.task == 0 {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			warn(err)
			return
		}
		s.advance()
		go removeOldSteps(filepath.Dir(s.dir))
	}
	for {
		select {
		case <-s.advanced:
		case <-ctx.Done():
			return
		}
		text := rand.Text()
		s.written.Store(&text)
		// The file is not truncated, so a reader never finds it empty. If it cannot be written, the reads fail too.
		if file, err := os.OpenFile(s.String(), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			_, _ = file.WriteString(text)
			_ = file.Close()
		}
		select {
		case <-time.After(s.interval):
		case <-ctx.Done():
		}
	}
}

// removeOldSteps is needed because no task knows when the last one has ended.
func removeOldSteps(dir string) {
	steps, _ := os.ReadDir(dir)
	for _, step := range steps {
		if info, err := os.Stat(filepath.Join(dir, step.Name(), "progress")); err == nil && time.Since(info.ModTime()) > stepRetention {
			_ = os.RemoveAll(filepath.Join(dir, step.Name())) // A later step tries again.
		}
	}
}

// advance never blocks.
func (s *sharedStep) advance() { writeback.Signal(s.advanced) }

// Read implements [supervisor.Source]. It opens the file, because a network file system caches what stat returns.
func (s *sharedStep) Read(context.Context) (progress.Progress, error) {
	content, err := os.ReadFile(s.String())
	text := string(content)
	switch {
	case text == "" && s.task == 0:
		// The other tasks report no stall, so this one goes by its own output.
		return progress.Progress{Total: s.total}, nil
	case text == "":
		return progress.Progress{Total: s.total, Work: watchdog.WorkUnknown},
			fmt.Errorf("%w: set XDG_CACHE_HOME to a directory that all hosts of the step share, or use --progress-file", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if before := s.seen.Swap(&text); before != nil && *before != text {
		s.stalls.Store(0)
		if own := s.written.Load(); own == nil || *own != text {
			s.total++
		}
	}
	return progress.Progress{Total: s.total}, nil
}

// claimStall reports whether this is the first task on this host to notice the stall.
func (s *sharedStep) claimStall(ctx context.Context) bool {
	seen := s.seen.Load()
	if seen == nil {
		return true
	}
	hostName, _ := os.Hostname()
	claim := filepath.Join(s.dir, fmt.Sprintf("stall-%s-%x-%d", hostName, *seen, s.stalls.Add(1)))
	s.claim.Store(&claim)
	taken := false
	finished := untilDone(ctx, func() { taken = errors.Is(os.Mkdir(claim, 0o700), os.ErrExist) })
	return !finished || !taken
}

// finishStall makes the tasks of a host go on together. A task that is stopped early would end the others, or look like the cause.
func (s *sharedStep) finishStall(ctx context.Context, claimed bool) {
	claim := s.claim.Load()
	if claim == nil {
		return
	}
	done := filepath.Join(*claim, "done")
	ctx, cancel := context.WithTimeout(ctx, s.stallWait)
	defer cancel()
	untilDone(ctx, func() {
		if claimed {
			// The other tasks notice a stall up to two intervals later.
			time.Sleep(2 * s.interval)
			_ = os.Mkdir(done, 0o700) // Without it they wait for the whole time.
			return
		}
		for _, err := os.Stat(done); err != nil && ctx.Err() == nil; _, err = os.Stat(done) {
			time.Sleep(claimPollInterval)
		}
	})
}

// untilDone reports whether a function that can hang in a file system has returned before the context ended.
func untilDone(ctx context.Context, work func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}
