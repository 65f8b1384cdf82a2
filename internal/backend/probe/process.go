package probe

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"
)

// exitTimeout is how long a probe is given to exit. A probe that is blocked
// inside a driver survives SIGKILL until the driver returns.
const exitTimeout = 500 * time.Millisecond

// Command describes how to start a probe.
type Command struct {
	Path string
	// Name is the name that was given to [Serve].
	Name string
	// Env is added to the environment that the probe inherits.
	Env []string
	// No probe starts while MaxStuck probes of the same Group have been killed and have not exited.
	Group    string
	MaxStuck int
}

// Probe is a running probe. It is an interface so that tests need no child process.
type Probe[Request, Message any] interface {
	// Send gives the probe a request. If the probe has ended, Receive shows that.
	Send(*Request)
	// Receive waits for the next message. It returns nil once the probe has ended or has been killed.
	Receive() *Message
	// Exit describes how the probe ended, after Receive has returned nil.
	Exit() Exit
	// Suspended reports whether a signal has stopped the probe.
	Suspended() bool
	// Kill ends the probe without waiting for it. It may be called more than once, from any goroutine.
	Kill()
	// Wait gives the probe a moment to exit.
	Wait()
}

// process is a [Probe] in a child process.
type process[Request, Message any] struct {
	group    string
	cmd      *exec.Cmd
	requests *gob.Encoder
	messages *gob.Decoder
	position position
	pipes    []io.Closer
	stderr   tail
	// exited is closed once the process has been reaped, and killed once Kill has been called.
	exited, killed chan struct{}
	kill           func()
}

// Start starts a probe, which inherits the environment. The caller must Kill it.
func Start[Request, Message any](command Command) (Probe[Request, Message], error) {
	if stuck := stuckProbes.count(command.Group); stuck >= command.MaxStuck {
		return nil, fmt.Errorf("%d earlier probes are stuck in the driver and cannot be killed", stuck)
	}
	p := &process[Request, Message]{group: command.Group, exited: make(chan struct{}), killed: make(chan struct{})}
	p.kill = sync.OnceFunc(p.killOnce)
	p.cmd = &exec.Cmd{
		Path: command.Path,
		Args: []string{helperName + "-probe-" + command.Name},
		// A probe does one thing at a time and makes little garbage, and only the first lines of a crash report are useful.
		Env:         slices.Concat(os.Environ(), command.Env, []string{probeNameEnv + "=" + command.Name, "GOMAXPROCS=1", "GOGC=40", "GOTRACEBACK=none"}),
		Stderr:      &p.stderr,
		SysProcAttr: childAttributes(),
		WaitDelay:   exitTimeout,
	}
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Wait would close a StdoutPipe before its last messages were read.
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childEnd.Close()
	p.cmd.Stdout = childEnd
	p.requests = gob.NewEncoder(stdin)
	p.messages = gob.NewDecoder(bufio.NewReaderSize(stdout, batchSize))
	p.pipes = []io.Closer{stdin, stdout}
	p.position = newPosition()
	if file := p.position.file; file != nil {
		p.cmd.ExtraFiles = []*os.File{file}
		p.cmd.Env = append(p.cmd.Env, hasPositionEnv+"=1")
		p.pipes = append(p.pipes, file)
	}

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		_ = p.position.file.Close() // There may be none.
		return nil, errors.Join(err, stdout.Close())
	}
	return p, nil
}

func (p *process[Request, Message]) run(started chan<- error) {
	// The kernel kills the probe when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	err := startWithSlack(p.cmd.Start)
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // Exit reads the outcome from ProcessState.
	}
}

func (p *process[Request, Message]) Send(request *Request) { _ = p.requests.Encode(request) }

func (p *process[Request, Message]) Receive() *Message {
	message := new(Message)
	if p.messages.Decode(message) == nil {
		return message
	}
	select {
	case <-p.exited:
	case <-p.killed:
	case <-time.After(exitTimeout):
	}
	return nil
}

func (p *process[Request, Message]) Suspended() bool { return isStopped(p.cmd.Process.Pid) }

func (p *process[Request, Message]) Kill() { p.kill() }

func (p *process[Request, Message]) killOnce() {
	close(p.killed)
	_ = p.cmd.Process.Kill() // It may be gone already.
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
	stuckProbes.countUntil(p.group, p.exited)
}

func (p *process[Request, Message]) Wait() {
	select {
	case <-p.exited:
	case <-time.After(exitTimeout):
	}
}
