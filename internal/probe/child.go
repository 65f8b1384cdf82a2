package probe

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
)

// Parent is a probe's line to the process that started it.
type Parent[Request, Message any] struct {
	Requests <-chan Request

	mu      sync.Mutex
	encoder *gob.Encoder
}

// Send gives the parent a message. It is safe for concurrent use.
func (p *Parent[Request, Message]) Send(message *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.encoder.Encode(message); err != nil {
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
	out, err := lineToParent()
	if err != nil {
		exit(err)
	}

	requests := make(chan Request, 1)
	// This goroutine sees the parent go even while serve is stuck in the library.
	go func() {
		decoder := gob.NewDecoder(os.Stdin)
		for {
			var request Request
			if err := decoder.Decode(&request); err != nil {
				exit(err)
			}
			requests <- request
		}
	}()
	// Init is bound to the main thread, which makes every wake-up there a thread switch.
	done := make(chan struct{})
	go func() {
		serve(&Parent[Request, Message]{Requests: requests, encoder: gob.NewEncoder(out)})
		close(done)
	}()
	<-done
	os.Exit(0)
}

func exit(err error) {
	fmt.Fprintln(os.Stderr, "the probe lost its parent:", err)
	os.Exit(1)
}
