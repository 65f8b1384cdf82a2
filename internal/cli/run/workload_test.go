package run

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	stallTimeout = time.Minute
	// stopDuration is how long the fake processes take to stop.
	stopDuration = 10 * time.Second
	// stillRunning is the fixture's status until supervise returns.
	stillRunning = -1
)

// fakeProcesses replaces the command, so that tests can run on fake time.
type fakeProcesses struct {
	suspended atomic.Bool

	mu                sync.Mutex
	calls             []string
	onExit            func(exit)
	startErr, stopErr error
}

func (p *fakeProcesses) record(call string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, call)
}

func (p *fakeProcesses) history() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.calls, " ")
}

func (p *fakeProcesses) start(onExit func(exit)) error {
	p.record("start")
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onExit = onExit
	return p.startErr
}

func (p *fakeProcesses) exitCallback() func(exit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.onExit
}

func (p *fakeProcesses) fail(startErr, stopErr error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.startErr = startErr
	p.stopErr = stopErr
}

func (p *fakeProcesses) Suspended() bool { return p.suspended.Load() }

func (p *fakeProcesses) Stop(context.Context, time.Duration) ([]int32, error) {
	p.record("stop")
	onExit := p.exitCallback()
	// The exit arrives after the stop has returned, when a new process may already be running.
	time.AfterFunc(stopDuration+time.Second, func() { onExit(exitBySignal(syscall.SIGTERM)) })
	time.Sleep(stopDuration)
	p.mu.Lock()
	defer p.mu.Unlock()
	return nil, p.stopErr
}

// fakeStalls counts the stalls, and takes a time to handle each.
type fakeStalls struct {
	collected, handled atomic.Int32
	duration           atomic.Int64
}

func (*fakeStalls) observe()               {}
func (*fakeStalls) print(*client.Evidence) {}

func (s *fakeStalls) collect(context.Context) *client.Evidence {
	s.collected.Add(1)
	return &client.Evidence{}
}

func (s *fakeStalls) handle(context.Context, *client.Evidence) {
	time.Sleep(time.Duration(s.duration.Load()))
	s.handled.Add(1)
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// fixture is a workload with fake processes and no collector.
type fixture struct {
	*workload
	fake    fakeProcesses
	reports fakeStalls
	printed lockedBuffer
	signals chan os.Signal
	status  atomic.Int64
}

// withFixture runs a test on fake time, with the command already started.
func withFixture(t *testing.T, config Config, test func(t *testing.T, f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.ID = "job"
		config.Command = []string{"train"}
		config.StallTimeout = stallTimeout
		config.MaxRestarts = 2
		f := &fixture{signals: make(chan os.Signal)}
		messages := newMessages(&f.printed)
		defer messages.close()
		f.workload = newWorkload(&config, &f.fake, newOutput(os.Stdout, os.Stdout, messages), messages, newReporter(&config, messages), nil)
		f.stalls = &f.reports
		f.status.Store(stillRunning)
		require.Zero(t, f.launch())
		go func() {
			status := f.supervise(t.Context(), f.signals, func(signal os.Signal) { f.fake.record(signal.String()) }).status
			f.reporter.finish(status)
			f.status.Store(int64(status))
		}()
		defer func() {
			f.fake.exitCallback()(exit{status: 0})
			advance(time.Hour)
		}()
		synctest.Wait()
		test(t, f)
	})
}

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestReportOnlyPrintsTheStallAndTheRecovery(t *testing.T) {
	withFixture(t, Config{}, func(t *testing.T, f *fixture) {
		advance(stallTimeout - time.Second)
		assert.Zero(t, f.job.Stats().Faults)
		advance(time.Hour)
		assert.Equal(t, 1, strings.Count(f.printed.String(), "\n"))
		f.job.Activity(1)
		advance(time.Second)
		assert.Regexp(t, "(?s)stalled.*recovered", f.printed.String())
		f.fake.exitCallback()(exit{status: 7})
		advance(time.Second)
		assert.EqualValues(t, 7, f.status.Load())
		assert.Equal(t, "start", f.fake.history())
	})
}

func TestStalledCommandIsStoppedOrRestarted(t *testing.T) {
	for name, c := range map[string]struct {
		action            Action
		startErr, stopErr error
		calls, message    string
		status            int
	}{
		"stop":                    {action: Stop, calls: "start stop", message: "Stopping the command.\n$", status: StatusStalled},
		"restart":                 {action: Restart, calls: "start stop start stop start stop", message: "(?s)restart 1 of 2.*restart 2 of 2", status: StatusStalled},
		"the stop fails":          {action: Restart, stopErr: errors.New("hung"), calls: "start stop", message: "Cannot stop the command: hung.\n$", status: StatusStalled},
		"the program was removed": {action: Restart, startErr: fs.ErrNotExist, calls: "start stop start", message: "Cannot run train: .*\n$", status: StatusNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, Config{OnStall: c.action}, func(t *testing.T, f *fixture) {
				f.fake.fail(c.startErr, c.stopErr)
				advance(time.Hour)
				assert.Equal(t, c.calls, f.fake.history())
				assert.Regexp(t, c.message, f.printed.String())
				assert.EqualValues(t, c.status, f.status.Load())
			})
		})
	}
}

func TestRestartWaitsAtTheLimitOnProcesses(t *testing.T) {
	withFixture(t, Config{OnStall: Restart}, func(t *testing.T, f *fixture) {
		f.fake.fail(syscall.EAGAIN, nil)
		advance(2 * stallTimeout)
		assert.EqualValues(t, stillRunning, f.status.Load())
		assert.Equal(t, 1, strings.Count(f.printed.String(), "Cannot run train yet"))
		f.fake.fail(nil, nil)
		advance(2 * time.Second)
		assert.EqualValues(t, 1, f.job.Stats().Restarts)
	})
}

func TestRestartedCommandsOwnExitIsFinal(t *testing.T) {
	withFixture(t, Config{OnStall: Restart}, func(t *testing.T, f *fixture) {
		advance(stallTimeout + 2*stopDuration)
		assert.EqualValues(t, stillRunning, f.status.Load(), "the exit of the stopped process is ignored")
		f.fake.exitCallback()(exit{status: 9})
		advance(time.Hour)
		assert.EqualValues(t, 9, f.status.Load())
		assert.Equal(t, "start stop start", f.fake.history())
	})
}

func TestTerminationSignalPreventsARestart(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		after  time.Duration
		calls  string
		status int
	}{
		"SIGINT before the stall": {syscall.SIGINT, time.Second, "start interrupt stop", 130},
		"SIGHUP during the stop":  {syscall.SIGHUP, stallTimeout + stopDuration/2, "start stop hangup", 129},
		"SIGHUP before the stall": {syscall.SIGHUP, time.Second, "start hangup stop start stop start stop", StatusStalled},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, Config{OnStall: Restart}, func(t *testing.T, f *fixture) {
				advance(c.after)
				f.signals <- c.signal
				advance(time.Hour)
				assert.Equal(t, c.calls, f.fake.history())
				assert.EqualValues(t, c.status, f.status.Load())
			})
		})
	}
}

func TestStopWaitsWhileSuspendedUnreadOrTripped(t *testing.T) {
	for name, flag := range map[string]func(*fixture) *atomic.Bool{
		"suspended":     func(f *fixture) *atomic.Bool { return &f.fake.suspended },
		"output closed": func(f *fixture) *atomic.Bool { return &f.output.readerClosed },
		"tripped":       func(f *fixture) *atomic.Bool { return &f.reporter.tripped },
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, Config{OnStall: Stop}, func(t *testing.T, f *fixture) {
				flag(f).Store(true)
				advance(time.Hour)
				assert.Equal(t, "start", f.fake.history())
				flag(f).Store(false)
				advance(2 * stallTimeout)
				assert.EqualValues(t, StatusStalled, f.status.Load())
			})
		})
	}
}

func TestMissingProgressFileCausesOneWarningAndNoStall(t *testing.T) {
	file := filepath.Join(t.TempDir(), "log")
	withFixture(t, Config{OnStall: Stop, ProgressFile: file}, func(t *testing.T, f *fixture) {
		advance(stallTimeout / 2)
		assert.Empty(t, f.printed.String())
		advance(10 * stallTimeout)
		assert.Regexp(t, "^[^\n]*Cannot read the progress file[^\n]*\n$", f.printed.String())

		for size := range 10 {
			require.NoError(t, os.WriteFile(file, make([]byte, size), 0o600))
			advance(stallTimeout / 2)
		}
		assert.Equal(t, "start", f.fake.history())
		advance(2 * stallTimeout)
		assert.EqualValues(t, StatusStalled, f.status.Load())
	})
}

func TestEachStallIsHandledOnceBeforeItsStop(t *testing.T) {
	withFixture(t, Config{OnStall: Restart}, func(t *testing.T, f *fixture) {
		f.reports.duration.Store(int64(20 * time.Second))
		advance(stallTimeout + 19*time.Second)
		assert.Equal(t, "start", f.fake.history())
		advance(2 * time.Second)
		assert.Equal(t, "start stop", f.fake.history())
		advance(time.Hour)
		assert.Equal(t, "start stop start stop start stop", f.fake.history())
		assert.EqualValues(t, 3, f.reports.collected.Load())
		assert.EqualValues(t, 3, f.reports.handled.Load())
	})
}

func TestStallAfterARecoveryHasItsOwnEvidence(t *testing.T) {
	withFixture(t, Config{}, func(t *testing.T, f *fixture) {
		advance(time.Hour)
		assert.EqualValues(t, 1, f.reports.handled.Load())
		f.job.Activity(1)
		advance(time.Hour)
		assert.EqualValues(t, 2, f.reports.handled.Load())
	})
}

func TestExitWaitsForTheStallCommand(t *testing.T) {
	withFixture(t, Config{OnStallCommand: "report"}, func(t *testing.T, f *fixture) {
		f.reports.duration.Store(int64(20 * time.Second))
		advance(stallTimeout + time.Second)
		f.fake.exitCallback()(exit{status: 7})
		advance(time.Second)
		assert.EqualValues(t, stillRunning, f.status.Load())
		advance(time.Minute)
		assert.EqualValues(t, 7, f.status.Load())
	})
}
