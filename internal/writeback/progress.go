package writeback

import "time"

// Signal sends on a channel with a buffer of one, unless a signal is already waiting there.
func Signal(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}

// Await waits until done is closed, or until progress has had no signal for [HangTimeout]. It thus waits for a slow
// disk, but not for a hung disk.
func Await(done, progress <-chan struct{}) {
	for {
		select {
		case <-progress:
		case <-done:
			return
		case <-time.After(HangTimeout):
			return
		}
	}
}
