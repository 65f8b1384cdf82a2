package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

var errNoGuard = errors.New("there is no guard process")

// command is the wrapped command and its descendants.
type command struct {
	*host.Children
	args    []string
	ignored []syscall.Signal
	stdin   *os.File
	output  *output
	// process is the main process of the latest start.
	process atomic.Pointer[os.Process]
	// releaseGuard lets the guard of the latest start exit without killing anything.
	releaseGuard atomic.Pointer[func()]
}

// program is what to start. It is sent to the guard.
type program struct {
	Path string
	Args []string
	// Ignored holds the signals that the program must start with ignored.
	Ignored []syscall.Signal
}

type streams struct{ in, out, err *os.File }

func (p *program) start(children *host.Children, streams streams) (*exec.Cmd, error) {
	cmd := &exec.Cmd{Path: p.Path, Args: p.Args, Stdin: streams.in, Stdout: streams.out, Stderr: streams.err, SysProcAttr: killWithParent()}
	if _, set := os.LookupEnv("PYTHONUNBUFFERED"); !set {
		cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1")
	}
	for _, ignored := range p.Ignored {
		signal.Ignore(ignored)
	}
	if err := children.Start(cmd); err != nil {
		return nil, errors.Unwrap(err)
	}
	return cmd, nil
}

// start starts the command, and calls onExit when it ends.
func (c *command) start(onExit func(exit)) error {
	found := exec.Command(c.args[0])
	// ErrDot means that the user's own PATH includes the current directory.
	if found.Err != nil && !errors.Is(found.Err, exec.ErrDot) {
		return errors.Unwrap(found.Err)
	}
	stdout, stderr, err := c.output.open()
	if err != nil {
		return err
	}
	defer stdout.Close()
	defer stderr.Close()
	p := &program{Path: found.Path, Args: c.args, Ignored: c.ignored}
	streams := streams{c.stdin, stdout, stderr}
	err = c.startGuarded(p, streams, onExit)
	if errors.Is(err, errNoGuard) {
		err = c.startDirectly(p, streams, onExit)
	}
	if err != nil {
		return fmt.Errorf("%w%s", err, scriptHint(p.Path, err))
	}
	return nil
}

func (c *command) startDirectly(p *program, streams streams, onExit func(exit)) error {
	cmd, err := p.start(c.Children, streams)
	if err != nil {
		return err
	}
	c.process.Store(cmd.Process)
	go func() { onExit(exitOf(c.Wait(cmd).Sys().(syscall.WaitStatus))) }()
	return nil
}

// replaceGuard releases the previous guard, and keeps the function that releases the next one.
func (c *command) replaceGuard(release func()) {
	if previous := c.releaseGuard.Swap(&release); previous != nil {
		(*previous)()
	}
}

// close lets the processes that are still running outlive this one.
func (c *command) close() { c.replaceGuard(func() {}) }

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

func startFailure(err error) exit {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exit{status: StatusNotFound}
	}
	if errors.Is(err, errNoPipe) {
		return exit{status: StatusOwnFailure}
	}
	return exit{status: StatusNotRunnable}
}
