package backend

import "context"

// Commands takes a [Holder]'s calls to the goroutine in Run, which owns its state and runs each one.
type Commands chan func()

// Do has a function run there, and waits for it.
func (c Commands) Do(ctx context.Context, command func()) error {
	done := make(chan struct{})
	select {
	case c <- func() { command(); close(done) }:
		<-done
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
