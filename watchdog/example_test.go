package watchdog_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// A worker wedges while it still sends heartbeats. The watchdog sees that its
// progress is flat, restarts it, and reports the recovery once it advances again.
func Example() {
	dog := watchdog.New()
	defer dog.Close()

	events := make(chan watchdog.Event, 16)
	dog.Subscribe(func(event watchdog.Event) { events <- event })

	restarted := make(chan struct{}, 1)
	target, err := dog.Register(watchdog.Config{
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

	wedged := true
	for step := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-step:
			if wedged {
				target.Heartbeat()
			} else {
				target.Activity(1)
			}
		case <-restarted:
			wedged = false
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
