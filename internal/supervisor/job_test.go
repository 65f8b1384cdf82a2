package supervisor

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// sourceFunc is a [Source] for tests.
type sourceFunc func(context.Context) (progress.Progress, error)

func (f sourceFunc) Read(ctx context.Context) (progress.Progress, error) { return f(ctx) }

func (sourceFunc) String() string { return "the source" }

func answersWith(err error) sourceFunc {
	return func(context.Context) (progress.Progress, error) { return progress.Progress{}, err }
}

func neverAnswers(ctx context.Context) (progress.Progress, error) {
	<-ctx.Done()
	return progress.Progress{Work: watchdog.WorkUnknown}, ctx.Err()
}

// advancesAfter returns a source whose reads take the given time, and always show progress.
func advancesAfter(delay time.Duration) sourceFunc {
	var total uint64
	return func(context.Context) (progress.Progress, error) {
		time.Sleep(delay)
		total++
		return progress.Progress{Total: total}, nil
	}
}

// runningWorkload always runs, and records what its job reports.
type runningWorkload struct {
	*Job
	startErr error

	mu       sync.Mutex
	faults   []watchdog.FaultKind
	warnings []error
}

func (*runningWorkload) Poll(*watchdog.Status) error { return nil }

func (*runningWorkload) RestartBlocker() string { return "" }

func (*runningWorkload) Stop(context.Context) ([]int32, error) { return nil, nil }

func (w *runningWorkload) Start(context.Context, *watchdog.Attempt, []int32) error { return w.startErr }

// supervise runs a job with timeouts of one second for a minute of fake time. A timeout is off if its source is nil.
func (w *runningWorkload) supervise(t *testing.T, progress, healthCheck Source) watchdog.TargetStats {
	t.Helper()
	policy := watchdog.Policy{StallTimeout: watchdog.Off, HeartbeatTimeout: watchdog.Off, PollInterval: PollInterval(time.Second)}
	if progress != nil {
		policy.StallTimeout = time.Second
	}
	if healthCheck != nil {
		policy.HeartbeatTimeout = time.Second
	}
	dog := watchdog.New(watchdog.WithJournal(func(entry watchdog.Entry) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for i := range entry.Events {
			if entry.Events[i].Kind == watchdog.EventFault {
				w.faults = append(w.faults, entry.Events[i].Fault.Kind)
			}
		}
	}))
	w.Job = NewJob(&JobConfig{
		Target: watchdog.Config{ID: "job", Policy: policy}, Workload: w, Restarts: w.startErr != nil,
		Progress: progress, HealthCheck: healthCheck, WarnAfter: time.Hour,
		Warn: func(err error) { w.warnings = append(w.warnings, err) },
	})
	require.NoError(t, w.Watch(dog))
	time.Sleep(time.Minute)
	synctest.Wait()
	stats := w.Stats()
	dog.Close()
	// Let the reads that ignore their context end.
	time.Sleep(2 * time.Hour)
	return stats
}

func TestOnlyAFinishedReadIsEvidence(t *testing.T) {
	stall := []watchdog.FaultKind{watchdog.FaultStall}
	heartbeatFailure := []watchdog.FaultKind{watchdog.FaultHeartbeatFailure}
	refused := answersWith(syscall.ECONNREFUSED)
	for name, c := range map[string]struct {
		progress, healthCheck Source
		want                  []watchdog.FaultKind
	}{
		"a page that hangs":                       {progress: sourceFunc(neverAnswers)},
		"a slow read with progress":               {progress: advancesAfter(3 * time.Second)},
		"a read that outlasts its deadline":       {progress: advancesAfter(10 * time.Second)},
		"a hung file beside a healthy server":     {progress: advancesAfter(time.Hour), healthCheck: answersWith(nil)},
		"a hung file beside a dead server":        {progress: advancesAfter(time.Hour), healthCheck: refused, want: heartbeatFailure},
		"a hung health check beside progress":     {progress: advancesAfter(0), healthCheck: sourceFunc(neverAnswers), want: heartbeatFailure},
		"a health check at our limit":             {healthCheck: answersWith(syscall.EMFILE)},
		"a health check that we may not make":     {healthCheck: answersWith(os.ErrPermission)},
		"a health check at our limit, in a stall": {progress: answersWith(nil), healthCheck: answersWith(syscall.EMFILE), want: stall},
		"a slow read with no progress": {want: stall, progress: sourceFunc(func(context.Context) (progress.Progress, error) {
			time.Sleep(2 * time.Second)
			return progress.Progress{}, nil
		})},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := &runningWorkload{}
				w.supervise(t, c.progress, c.healthCheck)
				assert.Equal(t, c.want, w.faults)
			})
		})
	}
}

func TestHungReadIsNotRepeatedAndIsNamedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int32
		w := &runningWorkload{}
		stats := w.supervise(t, sourceFunc(func(ctx context.Context) (progress.Progress, error) {
			reads.Add(1)
			return advancesAfter(time.Hour)(ctx)
		}), nil)
		assert.Equal(t, watchdog.StateUnknown, stats.State)
		assert.EqualValues(t, 1, reads.Load())
		require.Len(t, w.warnings, 1)
		assert.ErrorIs(t, w.warnings[0], host.ErrHung)
	})
}

func TestRestartThatWeCannotStartIsNotAnAttempt(t *testing.T) {
	for startErr, want := range map[error]string{syscall.EAGAIN: "nproc", syscall.EMFILE: "nofile", syscall.EACCES: "permission denied"} {
		synctest.Test(t, func(t *testing.T) {
			w := &runningWorkload{startErr: startErr}
			stats := w.supervise(t, answersWith(nil), nil)
			assert.Equal(t, watchdog.StateFaulted, stats.State)
			assert.Zero(t, stats.Attempts)
			require.Len(t, w.warnings, 1)
			assert.ErrorContains(t, w.warnings[0], want)
		})
	}
	synctest.Test(t, func(t *testing.T) {
		w := &runningWorkload{startErr: errors.New("exit status 1")}
		assert.Equal(t, watchdog.StateFailed, w.supervise(t, answersWith(nil), nil).State)
	})
}

func TestReadThatFailsWhileWeAreFrozenIsNoEvidence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job := NewJob(&JobConfig{HealthCheck: sourceFunc(neverAnswers), Progress: sourceFunc(neverAnswers)})
		// A frozen process continues long after the deadline.
		ctx, cancel := context.WithDeadline(t.Context(), time.Now().Add(-time.Minute))
		defer cancel()
		var status watchdog.Status
		healthErr, progressErr := job.readSources(ctx, &status)
		assert.True(t, status.HeartbeatUnknown)
		assert.Equal(t, watchdog.WorkUnknown, status.Work)
		require.NoError(t, healthErr)
		require.ErrorIs(t, progressErr, errNotKnownYet)
	})
}
