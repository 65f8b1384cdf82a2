package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// command is the wrapped command and its descendants.
type command struct {
	*host.Children
	args   []string
	stdin  *os.File
	output *output
	// process is the main process of the latest start.
	process atomic.Pointer[os.Process]
}

// start starts the command, and calls onExit with its exit status when it ends.
func (c *command) start(onExit func(status int)) error {
	cmd := exec.Command(c.args[0], c.args[1:]...)
	if errors.Is(cmd.Err, exec.ErrDot) {
		// The user's own PATH includes the current directory.
		cmd.Err = nil
	}
	cmd.Stdin = c.stdin
	cmd.Stdout, cmd.Stderr = c.output.writeEnds()
	cmd.SysProcAttr = killWithParent()
	if _, set := os.LookupEnv("PYTHONUNBUFFERED"); !set {
		cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	}
	if err := c.Start(cmd); err != nil {
		return fmt.Errorf("%w%s", errors.Unwrap(err), scriptHint(cmd.Path, err))
	}
	c.process.Store(cmd.Process)
	go func() {
		status := c.Wait(cmd).Sys().(syscall.WaitStatus)
		if status.Signaled() {
			onExit(signalStatus(status.Signal()))
		} else {
			onExit(status.ExitStatus())
		}
	}()
	return nil
}

// scriptHint explains the errors that are caused by a script's first line. The system's messages do not mention that line.
func scriptHint(path string, err error) string {
	if errors.Is(err, syscall.ENOEXEC) {
		return ": a script needs a first line such as #!/bin/sh"
	}
	if _, statErr := os.Stat(path); statErr == nil && errors.Is(err, fs.ErrNotExist) {
		return ": the file exists, but its interpreter does not; check its #! line for a wrong path or a Windows line ending"
	}
	return ""
}

func startFailureStatus(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return StatusNotFound
	}
	return StatusNotRunnable
}
