// Package run runs one command under a watchdog of its own, as if that were not there.
package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// The exit statuses that are not the command's, which are those of timeout(1).
const (
	StatusStalled = 124 + iota
	StatusOwnFailure
	StatusNotRunnable
	StatusNotFound

	signalled = 128
)

// Remedy is what is done about a stall.
type Remedy uint8

// The remedies.
const (
	Report Remedy = iota
	Stop
	Restart
)

// Config describes a job.
type Config struct {
	ID           string
	Command      []string
	In, Out, Err *os.File

	StallTimeout, StartupGrace time.Duration
	// ProgressFile, if set, is where progress shows instead of in the output.
	ProgressFile  string
	ProgressMatch *regexp.Regexp

	OnStall     Remedy
	MaxRestarts int
	StopTimeout time.Duration

	// Sockets is where a collector may be. Its absence is worth a word only if SocketNamed is true.
	Sockets     locate.Sockets
	SocketNamed bool
}

// poll gives several looks within the timeout.
func (c *Config) poll() time.Duration {
	return min(max(c.StallTimeout/4, 25*time.Millisecond), 5*time.Second)
}

func (c *Config) policy() watchdog.Policy {
	return watchdog.Policy{
		PollInterval: c.poll(), StallTimeout: c.StallTimeout, HeartbeatTimeout: watchdog.Off, StartupGrace: c.StartupGrace,
		// The timeout spaces the attempts already. None is forgotten, since each may begin the work afresh.
		MaxAttempts: c.MaxRestarts, RestartDelay: watchdog.Off, ForgetAfter: 5 * 365 * 24 * time.Hour,
		Breaker: watchdog.BreakerPolicy{Failures: watchdog.Off},
	}
}

// job's state belongs to the goroutine in Run, which never waits for a reader, a collector or a stop.
type job struct {
	*Config
	notes    *notes
	output   *output
	family   *family
	signals  *signals
	reporter *reporter

	// attempts brings the watchdog's requests to act, and givenUp its word that it has no more.
	attempts chan attempt
	givenUp  chan struct{}
}

type attempt struct {
	number int
	done   chan<- struct{}
}

// Run returns the exit status once the command has ended for good.
func Run(ctx context.Context, config *Config) int {
	j := &job{Config: config, notes: newNotes(config.Err), family: newFamily(ctx), attempts: make(chan attempt), givenUp: make(chan struct{}, 1)}
	j.signals = catchSignals(j.family)
	defer j.signals.close()
	status := j.watch(ctx)

	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		j.output.drain()
		j.notes.close()
	}()
	j.reporter.finish(status)
	for {
		select {
		case <-flushed:
			// The command wrote to our pipe, so it never saw the error that would have failed it.
			if status == 0 && j.output.lost() {
				return StatusOwnFailure
			}
			return status
		// The output waits for its reader for as long as that takes, but not against the user's will.
		case signal := <-j.signals.caught:
			if asksToEnd(signal) {
				return signalled + int(signal.(syscall.Signal))
			}
		}
	}
}

func (j *job) watch(ctx context.Context) int {
	var err error
	if j.output, err = newOutput(j.Out, j.Err, j.notes); err != nil {
		j.notes.add("%v", err)
		return StatusOwnFailure
	}
	if status := j.start(); status != 0 {
		return status
	}
	// Any earlier, it could vouch for a signal that came before there was a command to get it.
	j.signals.witness.summon()
	j.reporter = newReporter(j.Config, j.notes)
	looker := newLooker(j.Config, j.family, j.output, j.notes)
	dog := watchdog.New(watchdog.WithJournal(j.journal))
	defer dog.Close()
	watched := watchdog.Config{ID: j.ID, Status: looker.look, Policy: j.policy()}
	if j.OnStall != Report {
		watched.Restart = j.requestAttempt
	}
	target, err := dog.Register(watched)
	if err != nil {
		panic(err) // The policy was checked with the command line.
	}
	looker.target.Store(target)
	if j.ProgressFile == "" {
		j.output.pass(target.Activity)
	} else {
		j.output.pass(func(uint64) {})
	}
	j.reporter.start(ctx, target)
	return j.supervise(ctx)
}

// start returns 0, or the exit status of a command that could not be started.
func (j *job) start() int {
	command := exec.Command(j.Command[0], j.Command[1:]...)
	if errors.Is(command.Err, exec.ErrDot) {
		// The user's own PATH names this directory.
		command.Err = nil
	}
	command.Stdin = j.In
	command.Stdout, command.Stderr = j.output.ends()
	if _, set := os.LookupEnv("PYTHONUNBUFFERED"); !set {
		command.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	}
	err := j.family.start(command)
	if err == nil {
		return 0
	}
	j.notes.add("%s cannot be run: %v%s", j.Command[0], errors.Unwrap(err), hint(command.Path, err))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return StatusNotFound
	}
	return StatusNotRunnable
}

// hint explains the errors that are about a script's first line, which the system's words do not mention.
func hint(path string, err error) string {
	if errors.Is(err, syscall.ENOEXEC) {
		return ": a script needs a first line such as #!/bin/sh"
	}
	if _, missing := os.Stat(path); missing == nil && errors.Is(err, fs.ErrNotExist) {
		return ": it is there, so its interpreter is not; check its #! line, also for a Windows line ending"
	}
	return ""
}

func (j *job) journal(entry watchdog.Entry) {
	for i := range entry.Events {
		e := &entry.Events[i]
		j.notes.add("%s", (&event.Event{Watchdog: e}).Sentence())
		switch e.Kind {
		case watchdog.EventFault, watchdog.EventRecovery:
			j.reporter.hurry()
		case watchdog.EventPermanentFailure:
			j.givenUp <- struct{}{}
		default:
		}
	}
}

// requestAttempt is the watchdog's restart callback, which a stop also goes through for the last look that comes before it.
func (j *job) requestAttempt(ctx context.Context, asked *watchdog.Attempt) error {
	if j.reporter.tripped.Load() {
		return fmt.Errorf("%w: it is tripped at the collector", watchdog.ErrPostponed)
	}
	done := make(chan struct{})
	select {
	case j.attempts <- attempt{asked.Number, done}:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	return nil
}

// supervise returns the exit status.
func (j *job) supervise(ctx context.Context) int {
	var (
		// stopped is nil unless a stop is under way, and next is the attempt that is to follow it.
		stopped chan error
		next    *attempt
		// told is the last signal that asked the job to end, after which nothing is started.
		told syscall.Signal
	)
	exits := j.family.exits
	stop := func() {
		j.notes.add("Stopping it.")
		done := make(chan error, 1)
		stopped, exits = done, nil
		go func() { done <- j.family.stop(ctx, j.StopTimeout) }()
	}
	for {
		select {
		case status := <-exits:
			return status
		case signal := <-j.signals.caught:
			// To a command that runs, SIGHUP may mean something else.
			if j.signals.pass(signal); asksToEnd(signal) && (signal != syscall.SIGHUP || stopped != nil) {
				told = signal.(syscall.Signal)
			}
		case asked := <-j.attempts:
			// A command that has just ended by itself has not stalled.
			if len(exits) == 0 {
				next = &asked
				stop()
			}
		case <-j.givenUp:
			if len(exits) == 0 {
				stop()
			}
		case err := <-stopped:
			if err != nil {
				j.notes.add("It cannot be stopped: %v.", err)
				return StatusStalled
			}
			<-j.family.exits
			if told != 0 {
				return signalled + int(told)
			} else if next == nil || j.OnStall == Stop {
				return StatusStalled
			}
			j.notes.add("Starting it again: restart %d of %d.", next.number, j.MaxRestarts)
			if status := j.start(); status != 0 {
				return status
			}
			close(next.done)
			stopped, next, exits = nil, nil, j.family.exits
		}
	}
}
