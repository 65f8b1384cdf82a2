package probe

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// Parent is a probe's connection to the process that started it.
type Parent[Request, Message any] struct {
	Requests <-chan Request

	position position

	mu      sync.Mutex
	held    *bufio.Writer
	encoder *gob.Encoder
	overdue *time.Timer
}

// Send gives the parent a message, after any that are held. It is safe for concurrent use.
func (p *Parent[Request, Message]) Send(message *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.encode(message)
	p.flush()
}

// Hold keeps a message until the next Send, because waking the parent costs more than
// the message does. A held message is lost in a crash. During a hang, a timer sends it.
func (p *Parent[Request, Message]) Hold(message *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.encode(message)
	// Without a position file, only the messages show how far a crashed probe got.
	if p.position.file == nil {
		p.flush()
	} else if p.overdue == nil {
		p.overdue = time.AfterFunc(maxHold, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.flush()
		})
	}
}

// SetPosition records what the probe is about to work on, for the parent to read after a crash.
func (p *Parent[Request, Message]) SetPosition(number int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.position.file != nil && !p.position.write(number) {
		p.position.file = nil
		p.flush()
	}
}

func (p *Parent[Request, Message]) encode(message *Message) {
	if err := p.encoder.Encode(message); err != nil {
		exit(err)
	}
}

func (p *Parent[Request, Message]) flush() {
	if p.overdue != nil {
		p.overdue.Stop()
		p.overdue = nil
	}
	if err := p.held.Flush(); err != nil {
		exit(err)
	}
}

// Serve returns at once unless this process was started as the named probe. In
// that case it runs serve and exits. Call it from init.
func Serve[Request, Message any](name string, serve func(*Parent[Request, Message])) {
	if os.Getenv(probeNameEnv) != name {
		return
	}
	// A service manager signals the whole process group. Only the parent may end
	// its probe, or every shutdown would look like a crash.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	nameChild()
	in, out, err := pipesToParent()
	if err != nil {
		exit(err)
	}

	requests := make(chan Request, 1)
	// This goroutine notices that the parent has exited, even while serve is blocked in the library.
	go func() {
		decoder := gob.NewDecoder(in)
		for {
			var request Request
			if err := decoder.Decode(&request); err != nil {
				exit(err)
			}
			requests <- request
		}
	}()
	parent := &Parent[Request, Message]{Requests: requests, held: bufio.NewWriterSize(out, batchSize)}
	parent.encoder = gob.NewEncoder(parent.held)
	if os.Getenv(hasPositionEnv) != "" {
		parent.position.file = os.NewFile(positionDescriptor, "position")
	}
	// init runs locked to the main thread, where every wake-up would cost a thread switch.
	done := make(chan struct{})
	go func() {
		serve(parent)
		close(done)
	}()
	<-done
	os.Exit(0)
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "the probe lost its parent:", err)
	os.Exit(1)
}
