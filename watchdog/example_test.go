package watchdog_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// A worker gets stuck but still sends heartbeats. The watchdog detects that it makes no progress, restarts it, and
// reports a recovery when it makes progress again.
func Example() {
	w := watchdog.New()
	defer w.Close()

	events := make(chan watchdog.Event, 16)
	w.Subscribe(func(event watchdog.Event) { events <- event })

	restarted := make(chan struct{}, 1)
	target, err := w.Register(watchdog.Config{
		ID: "trainer",
		Restart: func(context.Context, *watchdog.Attempt) error {
			restarted <- struct{}{}
			return nil
		},
		Policy: watchdog.Policy{StallTimeout: 200 * time.Millisecond, RestartDelay: 10 * time.Millisecond},
	})
	if err != nil {
		log.Print(err)
		return
	}

	stuck := true
	for step := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-step:
			if stuck {
				target.Heartbeat()
			} else {
				target.Activity(1)
			}
		case <-restarted:
			stuck = false
		case event := <-events:
			fmt.Printf("%s: %s (%s), attempt %d of %d\n",
				event.Target, event.Kind, event.Fault.Kind, event.Attempts, event.MaxAttempts)
			if event.Kind == watchdog.EventRecovery {
				return
			}
		}
	}
	// Output:
	// trainer: fault (stall), attempt 1 of 3
	// trainer: recovery (stall), attempt 1 of 3
}
