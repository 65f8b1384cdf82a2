// Command embed watches a child process using only the watchdog package, without a collector. Each line that the
// child prints counts as progress.
//
//	go run ./examples/embed -stall-timeout 30s -- python3 -u train.py
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os/exec"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// child runs the watched command. Only one run is active at a time.
type child struct {
	args   []string
	target *watchdog.Target
	done   chan error

	mu   sync.Mutex
	kill context.CancelFunc
}

// start kills the previous run, if any, and starts a new one.
func (c *child) start(ctx context.Context, _ *watchdog.Attempt) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.kill != nil {
		c.kill()
	}
	ctx, c.kill = context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, c.args[0], c.args[1:]...)
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	go func() {
		for lines := bufio.NewScanner(output); lines.Scan(); {
			c.target.Activity(1)
		}
		switch err := cmd.Wait(); {
		case ctx.Err() != nil: // A restart killed it.
		case err != nil:
			c.target.Fail(watchdog.Fault{Kind: watchdog.FaultCrash, Detail: err.Error()})
		default:
			c.done <- nil
		}
	}()
	return nil
}

func main() {
	stallTimeout := flag.Duration("stall-timeout", 30*time.Second, "how long the command may print nothing")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("give a command to watch")
	}
	if err := watch(flag.Args(), *stallTimeout); err != nil {
		log.Fatal(err)
	}
}

func watch(args []string, stallTimeout time.Duration) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	c := &child{args: args, done: make(chan error, 2)}
	w := watchdog.New()
	defer w.Close()
	w.Subscribe(func(event watchdog.Event) {
		fmt.Println(event.Kind, event.Fault.Kind)
		if event.Kind == watchdog.EventPermanentFailure {
			c.done <- fmt.Errorf("giving up after %d restarts", event.Attempts)
		}
	})
	c.target, err = w.Register(watchdog.Config{
		ID:      args[0],
		Restart: c.start,
		Policy:  watchdog.Policy{StallTimeout: stallTimeout, HeartbeatTimeout: watchdog.Off, RestartDelay: stallTimeout / 10},
	})
	if err == nil {
		err = c.start(ctx, nil)
	}
	if err != nil {
		return err
	}
	return <-c.done
}
