// Package run implements `devicehealth run`. It wraps one command: it starts it, passes its
// input, output, signals and exit status through, and reports it to a collector if there is one.
// A [supervisor.Job] detects its stalls and restarts it.
package run

import (
	"context"
	"os"
	"regexp"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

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

	OnStall Action
	// OnStallCommand, if set, is run by sh at each stall, for at most OnStallTimeout.
	OnStallCommand string
	OnStallTimeout time.Duration
	MaxRestarts    int
	StopTimeout    time.Duration

	// Sockets lists where a collector may listen. A missing collector causes a warning only if SocketNamed is true.
	Sockets     locate.Sockets
	SocketNamed bool
}

// Run runs the command, with any restarts, and returns the exit status.
// If a signal ended the command, it ends this process too. A shell leaves a loop at Ctrl-C only if it sees that.
func Run(ctx context.Context, config *Config) int {
	result := runToEnd(ctx, config)
	if signal, _ := result.signal(); result.signalled {
		dieOf(signal)
	}
	return result.status
}

func runToEnd(ctx context.Context, config *Config) exit {
	messages := newMessages(config.Err)
	output := newOutput(config.Out, config.Err, messages)
	if config.ProgressFile == "" {
		output.match = config.ProgressMatch
	}
	command := &command{Children: host.NewChildren(), args: config.Command, ignored: ignoredSignals(), stdin: config.In, output: output}
	defer command.close()
	signals := catchSignals(command)
	defer signals.close()
	reporter := newReporter(config, messages)
	step := findSharedStep(config)
	w := newWorkload(config, command, output, messages, reporter, step)
	w.stalls = &stallReports{config: config, command: command, messages: messages, step: step}
	w.ignored = command.ignored

	result := w.launch()
	if result.status == 0 {
		// The detector starts after the command. Otherwise it could see a group signal that the command never got.
		signals.detector.start()
		result = w.supervise(ctx, signals.caught, signals.forward)
	}
	// A launcher that is killed cannot stop its workers. A signal to the whole group has reached them as it does without this tool.
	if signal, killed := result.signal(); killed && result.leftProcesses && !signals.detector.groupHasHad(signal) {
		messages.printf("A signal ended the command (%v). Stopping the processes that it left.", signal)
		if _, err := command.Stop(ctx, config.StopTimeout); err != nil {
			messages.printf("Cannot stop them: %v.", err)
		}
	}

	flushed := make(chan struct{})
	go func() {
		defer close(flushed)
		output.drain()
		messages.close()
	}()
	reporter.finish(result.status)
	// A slow reader of the output can delay the exit without limit, so the user may interrupt the wait.
	// That begins after a while, because the signal that ended the command may not have been taken yet.
	interruptible := time.After(time.Second)
	var caught <-chan os.Signal
	for {
		select {
		case <-flushed:
			// The command wrote to our pipe, so it did not get the write error that would have made it fail.
			if result.status == 0 && output.lost() {
				return exit{status: StatusOwnFailure}
			}
			return result
		case <-interruptible:
			caught = signals.caught
		case signal := <-caught:
			if w.asksToEnd(signal) {
				return exitBySignal(signal)
			}
		}
	}
}
