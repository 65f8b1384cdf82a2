package run

import (
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// processes is implemented by [command], and by a fake in tests.
type processes interface {
	start(onExit func(exit)) error
	Suspended() bool
	Stop(ctx context.Context, timeout time.Duration) ([]int32, error)
}

// stallHandler is implemented by [stallReports], and by a fake in tests.
type stallHandler interface {
	observe()
	collect(ctx context.Context) *client.Evidence
	print(found *client.Evidence)
	handle(ctx context.Context, found *client.Evidence)
}

// workload is the wrapped command as a [supervisor.Workload].
type workload struct {
	config    *Config
	processes processes
	output    *output
	messages  *messages
	reporter  *reporter
	stalls    stallHandler
	// step is nil unless the command is one of several tasks of srun.
	step     *sharedStep
	job      *supervisor.Job
	polledAt time.Time
	// result receives the final exit status, once.
	result chan exit
	// ignored holds the signals that the caller ignores.
	ignored []syscall.Signal
	// found holds the evidence from the poll that confirms a stall, until the watchdog has decided.
	found atomic.Pointer[collected]

	mu sync.Mutex
	// starts numbers the starts of the command, so that a late exit of a stopped process is ignored.
	starts int
	// ending is true from when the current process exits, or its stop begins, until the next start.
	ending bool
	// termination is the last signal that asked the command to end. Nothing is restarted after it.
	termination os.Signal
	// handled is nil until the current process stalls. It is closed when the process may be stopped.
	handled chan struct{}
}

// collected is the result of [stallHandler.collect], which may be nil.
type collected struct{ evidence *client.Evidence }

func newWorkload(config *Config, processes processes, output *output, messages *messages, reporter *reporter, step *sharedStep) *workload {
	w := &workload{config: config, processes: processes, output: output, messages: messages, reporter: reporter, step: step, polledAt: time.Now(), result: make(chan exit, 1)}
	job := &supervisor.JobConfig{
		Workload: w, Restarts: config.OnStall != Report,
		Target: watchdog.Config{ID: config.ID, Policy: watchdog.Policy{
			PollInterval: supervisor.PollInterval(config.StallTimeout), StallTimeout: config.StallTimeout, StartupGrace: config.StartupGrace,
			HeartbeatTimeout: watchdog.Off, Breaker: watchdog.BreakerPolicy{Failures: watchdog.Off},
			// The stall timeout already spaces the restarts. They are never forgotten, because each may start the work from the beginning.
			MaxAttempts: config.MaxRestarts, RestartDelay: watchdog.Off, ForgetAfter: 5 * 365 * 24 * time.Hour,
		}},
		Warn: func(err error) {
			messages.printf("Cannot read the progress file, so stalls are not detected: %v.", err)
		},
		WarnAfter: max(config.StallTimeout, config.StartupGrace),
		OnStall:   w.collectEvidence,
	}
	if step != nil {
		job.Progress = step
	}
	if config.ProgressFile != "" {
		job.Progress = progress.NewFiles(config.ProgressFile, config.ProgressMatch)
	}
	w.job = supervisor.NewJob(job)
	return w
}

// launch starts the command for the first time. Its result has the status 0, unless the command cannot be started.
func (w *workload) launch() exit {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.startProcess(); err != nil {
		return w.cannotRun(err)
	}
	return exit{}
}

// startProcess must be called with w.mu held.
func (w *workload) startProcess() error {
	w.starts++
	w.handled = nil
	start := w.starts
	err := w.processes.start(func(result exit) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if start == w.starts && !w.ending {
			w.ending = true
			w.result <- result
		}
	})
	w.ending = err != nil
	return err
}

func (w *workload) cannotRun(err error) exit {
	w.messages.printf("Cannot run %s: %v", w.config.Command[0], err)
	return startFailure(err)
}

// supervise watches the started command and forwards signals to it, until there is a final exit status.
func (w *workload) supervise(ctx context.Context, signals <-chan os.Signal, forward func(os.Signal)) exit {
	dog := watchdog.New(watchdog.WithJournal(func(entry watchdog.Entry) { w.handleEvents(ctx, entry.Events) }))
	defer dog.Close()
	if err := w.job.Watch(dog); err != nil {
		panic(err) // The policy's values were validated with the command line.
	}
	if w.config.ProgressFile == "" {
		w.output.startCopying(w.countOutput)
	} else {
		w.output.startCopying(func(uint64) {})
	}
	if w.step != nil {
		sharing, cancel := context.WithCancel(ctx)
		defer cancel()
		go w.step.share(sharing, func(err error) {
			w.messages.printf("Cannot share progress with the other tasks, so only this one detects stalls: %v.", err)
		})
	}
	w.reporter.start(ctx, w.job.Target)
	for {
		select {
		case result := <-w.result:
			w.awaitStallCommand(signals)
			return result
		case signal := <-signals:
			w.mu.Lock()
			// A running command may use SIGHUP for something else, such as a reload.
			if w.asksToEnd(signal) && (signal != syscall.SIGHUP || w.ending) {
				w.termination = signal
			}
			w.mu.Unlock()
			forward(signal)
		}
	}
}

// awaitStallCommand lets --on-stall-command finish if the command has ended meanwhile, perhaps because of it.
func (w *workload) awaitStallCommand(signals <-chan os.Signal) {
	w.mu.Lock()
	handled := w.handled
	interrupted := w.termination != nil
	w.mu.Unlock()
	if handled == nil || interrupted || w.config.OnStallCommand == "" {
		return
	}
	select {
	case <-handled:
	case <-signals:
	}
}

// countOutput does not tell other tasks what a command prints while it is being stopped.
func (w *workload) countOutput(count uint64) {
	w.job.Activity(count)
	if w.step == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ending {
		w.step.advance()
	}
}

// collectEvidence is called several times for one stall: before it is reported, and before each try to stop the command.
func (w *workload) collectEvidence(ctx context.Context) {
	w.mu.Lock()
	known := w.handled != nil
	w.mu.Unlock()
	if !known {
		w.found.Store(&collected{w.stalls.collect(ctx)})
		w.polledAt = time.Now()
	}
}

// handleStall prints new evidence and starts --on-stall-command. It returns what to wait for before a stop, or nil.
func (w *workload) handleStall(ctx context.Context) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	found := w.found.Swap(nil)
	if found == nil {
		return w.handled
	}
	if found.evidence != nil {
		w.stalls.print(found.evidence)
		w.reporter.evidence.Store(evidence.ForEvent(found.evidence))
	}
	handled := make(chan struct{})
	w.handled = handled
	go func() {
		defer close(handled)
		w.stalls.handle(ctx, found.evidence)
	}()
	return handled
}

func (w *workload) asksToEnd(signal os.Signal) bool {
	return isTermination(signal) && !slices.Contains(w.ignored, signal.(syscall.Signal))
}

// handleEvents runs inside the watchdog's lock, and must not block.
func (w *workload) handleEvents(ctx context.Context, events []watchdog.Event) {
	for i := range events {
		w.messages.printf("%s", (&event.Event{Watchdog: &events[i]}).Sentence())
		switch events[i].Kind {
		case watchdog.EventFault:
			w.handleStall(ctx)
			w.reporter.notify(watchdog.EventFault)
		case watchdog.EventRecovery:
			w.mu.Lock()
			w.handled = nil
			w.mu.Unlock()
			w.reporter.notify(watchdog.EventRecovery)
		case watchdog.EventPermanentFailure:
			w.reporter.notify(watchdog.EventPermanentFailure)
			go func() {
				if w.stop(ctx) {
					w.mu.Lock()
					defer w.mu.Unlock()
					w.result <- w.stoppedExit()
				}
			}()
		default:
		}
	}
}

// Poll implements [supervisor.Workload].
func (w *workload) Poll(status *watchdog.Status) error {
	// A late poll means that this process was suspended, and the command in the same process group was too.
	if time.Since(w.polledAt) > 2*supervisor.PollInterval(w.config.StallTimeout) {
		w.job.QuietFor(w.config.StallTimeout)
	}
	w.polledAt = time.Now()

	// One suspended task is a stall of its step. When the whole step is suspended, so is this process.
	if w.processes.Suspended() && w.step == nil {
		status.Liveness = watchdog.Stopped
	}
	w.stalls.observe()
	status.Work = watchdog.WorkPending
	if w.output.blocked() {
		status.Work = watchdog.WorkUnknown
		if w.step != nil {
			w.step.advance()
		}
	}
	return nil
}

// RestartBlocker implements [supervisor.Workload].
func (w *workload) RestartBlocker() string {
	if w.reporter.tripped.Load() {
		return "the breaker is tripped at the collector"
	}
	return ""
}

// Stop implements [supervisor.Workload].
func (w *workload) Stop(ctx context.Context) ([]int32, error) {
	if !w.stop(ctx) {
		return nil, waitForShutdown(ctx)
	}
	return nil, nil
}

// stop stops the command. It returns false, with the final exit status already
// sent, if the command has just exited by itself or cannot be stopped.
func (w *workload) stop(ctx context.Context) bool {
	if handled := w.handleStall(ctx); handled != nil {
		<-handled
	}
	w.mu.Lock()
	exited := w.ending
	w.ending = true
	w.mu.Unlock()
	if exited {
		return false
	}
	w.messages.printf("Stopping the command.")
	if _, err := w.processes.Stop(ctx, w.config.StopTimeout); err != nil {
		w.messages.printf("Cannot stop the command: %v.", err)
		w.result <- exit{status: StatusStalled}
		return false
	}
	return true
}

// Start implements [supervisor.Workload].
func (w *workload) Start(ctx context.Context, attempt *watchdog.Attempt, _ []int32) error {
	result := w.restart(attempt)
	if result.status == 0 {
		return nil
	}
	w.result <- result
	return waitForShutdown(ctx)
}

// restart has the status 0 if it has started the command. It waits while a limit, as on processes, prevents that.
func (w *workload) restart(attempt *watchdog.Attempt) exit {
	w.mu.Lock()
	defer w.mu.Unlock()
	for tries := 0; w.config.OnStall == Restart && w.termination == nil; tries++ {
		if tries == 0 {
			w.messages.printf("Restarting the command: restart %d of %d.", attempt.Number, w.config.MaxRestarts)
		}
		err := w.startProcess()
		if err == nil {
			w.reporter.notify(watchdog.EventRestart)
			return exit{}
		}
		if _, reached := host.OwnLimit(err); !reached {
			return w.cannotRun(err)
		}
		if tries == 0 {
			w.messages.printf("Cannot run %s yet, because a limit on processes, files or memory is reached: %v. Trying again each second.", w.config.Command[0], err)
		}
		w.mu.Unlock()
		time.Sleep(time.Second)
		w.mu.Lock()
	}
	return w.stoppedExit()
}

// stoppedExit is the result after a stop with no restart. The caller must hold w.mu.
func (w *workload) stoppedExit() exit {
	if w.termination != nil {
		return exitBySignal(w.termination)
	}
	return exit{status: StatusStalled}
}

// waitForShutdown keeps a restart callback from returning after the final exit status
// is known. Otherwise the watchdog would report the attempt, and could begin another.
func waitForShutdown(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}
