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

// Gate enables every action on the host. A feature gate is set on the command line,
// so remote configuration cannot enable it.
var Gate = featuregate.GlobalRegistry().MustRegister("receiver.device_health.actions", featuregate.StageAlpha,
	featuregate.WithRegisterDescription("Lets the device_health receiver signal processes and run the commands in its configuration."))

// CheckGate returns an error unless [Gate] is enabled. Call it for any setting that acts on the host.
func CheckGate() error {
	if Gate.IsEnabled() {
		return nil
	}
	return fmt.Errorf("this setting signals processes or runs commands: start the collector with --feature-gates=%s", Gate.ID())
}

// Line is a program and its arguments. It is run without a shell.
type Line []string

// UnmarshalScalar rejects a single string, because splitting it into arguments would be a guess.
func (l *Line) UnmarshalScalar(value confmap.ScalarValue) error {
	if text, ok := value.GetRaw().(string); ok {
		return notAList(text)
	}
	return value.Unmarshal((*[]string)(l))
}

func notAList(program string) error {
	return fmt.Errorf("the program is %q: give the program and its arguments as a list, such as [systemctl, restart, trainer]", program)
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

// Runner runs commands one at a time, and keeps the end of their output.
type Runner struct {
	// KeepsCapabilities passes the collector's capabilities on. Leave it false for a command that may start a workload.
	KeepsCapabilities bool
	// Env is added to the command's environment.
	Env []string
	// KillsOnCancel kills the command with its process group when the context ends.
	KillsOnCancel bool

	output spool
}

// Run runs a command with only PATH and Env in its environment. At the timeout, the command is killed
// with its process group. Processes started by a command that has exited are never killed.
// If the context ends, Run returns, and by default the command keeps running.
func (r *Runner) Run(ctx context.Context, line Line, timeout time.Duration) (*watchdog.Command, error) {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, r.Env...)
	cmd.SysProcAttr = ownSession()
	useLauncher(cmd, r.KeepsCapabilities)
	if file := r.output.renew(); file != nil {
		cmd.Stdout, cmd.Stderr = file, file
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot run the command: %w", err)
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()

	expired := time.After(timeout)
	trim := time.Tick(100 * time.Millisecond)
	for {
		select {
		case err := <-done:
			if err != nil {
				err = fmt.Errorf("the command ended with %w", err)
			}
			return &watchdog.Command{ExitCode: cmd.ProcessState.ExitCode(), Output: r.output.tail()}, err
		case <-expired:
			// Run does not wait for the killed command, because it may hang in a driver.
			return &watchdog.Command{ExitCode: -1, Output: r.output.tail()},
				errors.Join(fmt.Errorf("the command did not end in %v", timeout), killGroup(cmd.Process))
		case <-trim:
			r.Trim()
		case <-ctx.Done():
			if r.KillsOnCancel {
				return nil, errors.Join(ctx.Err(), killGroup(cmd.Process))
			}
			return nil, ctx.Err()
		}
	}
}

// Trim limits the size of the output file, which processes started by the last command may still write to.
func (r *Runner) Trim() { r.output.trim() }

// Close closes the output file.
func (r *Runner) Close() { r.output.close() }
