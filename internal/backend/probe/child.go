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

// Parent is a probe's line to the process that started it.
type Parent[Request, Message any] struct {
	Requests <-chan Request

	note note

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

// Hold keeps a message for the next Send, since waking the parent for each costs
// more than the message. A crash loses it, and a hang does not.
func (p *Parent[Request, Message]) Hold(message *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Without a note, only the messages tell how far a crashed probe got.
	if p.encode(message); p.note.file == nil {
		p.flush()
	} else if p.overdue == nil {
		p.overdue = time.AfterFunc(HoldFor, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.flush()
		})
	}
}

// Note says what the probe is about to work on, in case that is the last that it does.
func (p *Parent[Request, Message]) Note(number int) { p.note.write(number) }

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
	if os.Getenv(marker) != name {
		return
	}
	// A supervisor signals the whole group, and only the parent may end its probe:
	// otherwise every shutdown would look like a crash.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	nameChild()
	in, out, err := lineToParent()
	if err != nil {
		exit(err)
	}

	requests := make(chan Request, 1)
	// This goroutine sees the parent go even while serve is stuck in the library.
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
	if os.Getenv(noteMarker) != "" {
		parent.note.file = os.NewFile(noteDescriptor, "note")
	}
	// Init is bound to the main thread, which makes every wake-up there a thread switch.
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
