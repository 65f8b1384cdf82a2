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
	"sync"
	"syscall"
	"time"
)

// exitPatience is how long a probe is given to be gone. One that is blocked
// inside a driver survives SIGKILL for as long as the driver likes.
const exitPatience = 500 * time.Millisecond

// Command says how to start a probe.
type Command struct {
	Path string
	// Name is what the probe's [Serve] was given.
	Name string
	// MaxAbandoned refuses the start while this many killed probes of that name are not gone.
	MaxAbandoned int64
}

// Process is a running probe.
type Process[Request, Message any] struct {
	// Messages is closed when the probe has ended, and Exit then says how.
	Messages <-chan *Message

	name     string
	cmd      *exec.Cmd
	requests *gob.Encoder
	note     note
	pipes    []io.Closer
	stderr   tail
	// exited is closed once the process is reaped, and killed once it is not wanted.
	exited, killed chan struct{}
	kill           func()
}

// Start starts a probe, which inherits the environment. The caller must Kill it.
func Start[Request, Message any](command Command) (*Process[Request, Message], error) {
	if stuck := abandoned.named(command.Name); stuck >= command.MaxAbandoned {
		return nil, fmt.Errorf("%d earlier probes are stuck in the driver and cannot be killed", stuck)
	}
	p := &Process[Request, Message]{name: command.Name, exited: make(chan struct{}), killed: make(chan struct{})}
	p.kill = sync.OnceFunc(p.abandon)
	p.cmd = &exec.Cmd{
		Path: command.Path,
		Args: []string{helperName + "-probe-" + command.Name},
		// A probe does one thing at a time, and the first lines of a crash say all that is of use.
		Env:         append(os.Environ(), marker+"="+command.Name, "GOMAXPROCS=1", "GOTRACEBACK=none"),
		Stderr:      &p.stderr,
		SysProcAttr: childAttributes(),
		WaitDelay:   exitPatience,
	}
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	// Wait would close a StdoutPipe before its last messages were read.
	stdout, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childsEnd.Close()
	p.cmd.Stdout, p.requests, p.pipes = childsEnd, gob.NewEncoder(stdin), []io.Closer{stdin, stdout}

	if p.note = newNote(); p.note.file != nil {
		p.cmd.ExtraFiles, p.pipes = []*os.File{p.note.file}, append(p.pipes, p.note.file)
		p.cmd.Env = append(p.cmd.Env, noteMarker+"=1")
	}

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		_ = p.note.file.Close() // There may be none.
		return nil, errors.Join(err, stdout.Close())
	}
	messages := make(chan *Message, 16)
	p.Messages = messages
	go p.receive(gob.NewDecoder(bufio.NewReaderSize(stdout, batchSize)), messages)
	return p, nil
}

func (p *Process[Request, Message]) run(started chan<- error) {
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

func (p *Process[Request, Message]) receive(decoder *gob.Decoder, messages chan<- *Message) {
	defer close(messages)
	for {
		message := new(Message)
		if decoder.Decode(message) != nil {
			p.Wait()
			return
		}
		select {
		case messages <- message:
		case <-p.killed:
			return
		}
	}
}

// Send gives the probe a request. If the probe has ended, Messages says so.
func (p *Process[Request, Message]) Send(request *Request) { _ = p.requests.Encode(request) }

// Noted returns what the probe last gave to [Parent.Note]. It must come before Kill.
func (p *Process[Request, Message]) Noted() (number int, ok bool) { return p.note.read() }

// Kill ends the probe without waiting for it. It may be called more than once.
func (p *Process[Request, Message]) Kill() { p.kill() }

func (p *Process[Request, Message]) abandon() {
	close(p.killed)
	_ = p.cmd.Process.Kill() // It may be gone already.
	for _, pipe := range p.pipes {
		_ = pipe.Close()
	}
	abandoned.countUntil(p.name, p.exited)
}

// Wait gives the probe a moment to be gone.
func (p *Process[Request, Message]) Wait() {
	select {
	case <-p.exited:
	case <-time.After(exitPatience):
	}
}

// Exit is how a probe ended.
type Exit struct {
	// Killed says that something outside ended it, so the library is not to blame.
	Killed bool
	Detail string
}

// Exit says how the probe ended, once Messages is closed.
func (p *Process[Request, Message]) Exit() Exit {
	select {
	case <-p.exited:
	default:
		return Exit{Detail: "it sent something unreadable, or is stuck in exiting"}
	}
	state := p.cmd.ProcessState
	status, ok := state.Sys().(syscall.WaitStatus)
	exit := Exit{Killed: ok && status.Signaled() && status.Signal() == syscall.SIGKILL, Detail: state.String()}
	if said := p.stderr.String(); said != "" {
		exit.Detail += ": " + said
	}
	return exit
}
