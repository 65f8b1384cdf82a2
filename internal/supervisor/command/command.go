// Package command runs the commands that an operator configured.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/featuregate"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Gate guards all that acts on the host. It is set on the command line, which
// remote configuration cannot reach.
var Gate = featuregate.GlobalRegistry().MustRegister("receiver.device_health.actions", featuregate.StageAlpha,
	featuregate.WithRegisterDescription("Lets the device_health receiver signal processes and run the commands in its configuration."))

// CheckGate refuses a configuration that acts, unless the gate is on.
func CheckGate() error {
	if Gate.IsEnabled() {
		return nil
	}
	return fmt.Errorf("it acts on the host, so start the collector with --feature-gates=%s", Gate.ID())
}

// Line is a program and its arguments. No shell sees it.
type Line []string

// UnmarshalScalar refuses a line of shell, which would have to be split by guessing.
func (l *Line) UnmarshalScalar(value confmap.ScalarValue) error {
	if text, ok := value.GetRaw().(string); ok {
		return notAList(text)
	}
	return value.Unmarshal((*[]string)(l))
}

func notAList(program string) error {
	return fmt.Errorf("the program is %q: give it and its arguments as a list, such as [systemctl, restart, trainer]", program)
}

// Validate implements the Collector's configuration check.
func (l Line) Validate() error {
	if len(l) == 0 {
		return nil
	}
	if _, err := os.Stat(l[0]); l[0] == "" || (err != nil && strings.ContainsAny(l[0], " \t")) {
		return notAList(l[0])
	}
	return nil
}

// Runner runs one owner's commands, one at a time.
type Runner struct {
	output spool
}

// Run runs a command with nothing of the environment but PATH. One that passes
// its timeout is killed with its process group. What a finished one started is
// left alone, as is one still running when the context ends.
func (r *Runner) Run(ctx context.Context, line Line, timeout time.Duration) (*watchdog.Command, error) {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env, cmd.SysProcAttr = []string{"PATH=" + os.Getenv("PATH")}, ownSession()
	if file := r.output.renew(); file != nil {
		cmd.Stdout, cmd.Stderr = file, file
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("the command cannot be run: %w", err)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	expired := time.After(timeout)
	for trim := time.Tick(100 * time.Millisecond); ; {
		select {
		case err := <-done:
			if err != nil {
				err = fmt.Errorf("the command ended with %w", err)
			}
			return &watchdog.Command{ExitCode: cmd.ProcessState.ExitCode(), Output: r.output.tail()}, err
		case <-expired:
			// It is not waited for, since it may be stuck in a driver.
			return &watchdog.Command{ExitCode: -1, Output: r.output.tail()},
				errors.Join(fmt.Errorf("the command did not end in %v", timeout), killGroup(cmd.Process))
		case <-trim:
			r.Trim()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Trim frees the room taken by the output of what the last command left running.
func (r *Runner) Trim() { r.output.trim() }

// Close stops trimming.
func (r *Runner) Close() { r.output.close() }
