package runner

import "time"

// clock measures the time during which this process was running. A device is not blamed for the time
// that the collector was stopped, frozen or starved, because the device could not be asked then.
type clock struct {
	// step is how often the clock must be read while something is being timed.
	step    time.Duration
	lastAt  time.Time
	elapsed time.Duration
}

func newClock(timeout time.Duration) clock {
	return clock{step: min(timeout/5, time.Second), lastAt: time.Now()}
}

// now returns the running time so far. A gap between two calls counts as two steps at most.
func (c *clock) now() time.Duration {
	wall := time.Now()
	c.elapsed += min(wall.Sub(c.lastAt), 2*c.step)
	c.lastAt = wall
	return c.elapsed
}
