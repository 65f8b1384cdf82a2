// Package run implements `devicehealth run`. It wraps one command: it starts it, passes its
// input, output, signals and exit status through, and reports it to a collector if there is one.
// A [supervisor.Job] detects its stalls and restarts it.
package run

import (
	"context"
	"os"
	"regexp"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// The exit statuses that do not come from the command. They are the same as those of timeout(1).
const (
	StatusStalled = 124 + iota
	StatusOwnFailure
	StatusNotRunnable
	StatusNotFound
)

// signalStatus is the exit status that a shell gives a process that a signal ended.
func signalStatus(signal os.Signal) int { return 128 + int(signal.(syscall.Signal)) }

// Action is what is done when the command stalls.
type Action uint8

// The values of --on-stall.
const (
	Report Action = iota
	Stop
	Restart
)

// Config describes the command and how it is supervised.
type Config struct {
	ID           string
	Command      []string
	In, Out, Err *os.File

	StallTimeout, StartupGrace time.Duration
	// ProgressFile, if set, replaces the output as the source of progress.
	ProgressFile  string
	ProgressMatch *regexp.Regexp

	OnStall     Action
	MaxRestarts int
	StopTimeout time.Duration

	// Sockets lists where a collector may listen. A missing collector causes a warning only if SocketNamed is true.
	Sockets     locate.Sockets
	SocketNamed bool
}

// Run runs the command, with any restarts, and returns the exit status.
func Run(ctx context.Context, config *Config) int {
	messages := newMessages(config.Err)
	output, err := newOutput(config.Out, config.Err, messages)
	if err != nil {
		messages.printf("Cannot create a pipe for the command's output: %v.", err)
		messages.close()
		return StatusOwnFailure
	}
	command := &command{Children: host.NewChildren(), args: config.Command, stdin: config.In, output: output}
	signals := catchSignals(command)
	defer signals.close()
	reporter := newReporter(config, messages)

	w := newWorkload(config, command, output, messages, reporter)
	status := w.launch()
	if status == 0 {
		// The detector starts after the command. Otherwise it could see a group signal that the command never got.
		signals.detector.start()
		status = w.supervise(ctx, signals.caught, signals.forward)
	}

	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		output.drain()
		messages.close()
	}()
	reporter.finish(status)
	for {
		select {
		case <-flushed:
			// The command wrote to our pipe, so it did not get the write error that would have made it fail.
			if status == 0 && output.lost() {
				return StatusOwnFailure
			}
			return status
		case signal := <-signals.caught:
			// A slow reader of the output can delay the exit without limit, so the user may interrupt the wait.
			if isTermination(signal) {
				return signalStatus(signal)
			}
		}
	}
}
