package drm

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// minRateSpan is the shortest time over which a rate is computed.
// Over less time, a counter's coarse steps would distort the rate.
const minRateSpan = 500 * time.Millisecond

type sample struct {
	value float64
	at    time.Time
}

// counterRate computes how fast a counter increases. If a read comes early, for example
// after an error, it is compared with the sample before the last.
type counterRate struct {
	minSpan      time.Duration
	older, newer sample
}

func (r *counterRate) reset() { r.older, r.newer = sample{}, sample{} }

func (r *counterRate) update(value float64) (perSecond float64, span time.Duration, ok bool) {
	now := time.Now()
	if r.newer.at.IsZero() || now.Sub(r.newer.at) >= r.minSpan {
		r.older, r.newer = r.newer, sample{value, now}
	}
	span = now.Sub(r.older.at)
	return (value - r.older.value) / span.Seconds(), span, !r.older.at.IsZero()
}

// energyCounter reads an Intel GPU's energy counter, and derives the power from it.
type energyCounter struct {
	path string
	rate counterRate
	// total leaves out impossible jumps of the counter, because a decrease would be taken as a reset.
	// The driver maintains the counter, and restarts it only when it creates a new device node.
	total, last float64
	started     bool
}

func (e *energyCounter) read(files *fileReader, to *device.Readings) {
	joules, ok := dividedBy(1e6)(files.Read(e.path))
	if !ok {
		return
	}
	if !device.Energy.Plausible(joules) {
		to.Add(device.Energy, joules)
		return
	}
	hasPrevious := !e.rate.newer.at.IsZero()
	watts, _, ok := e.rate.update(joules)
	if ok {
		to.Add(device.PowerDraw, watts)
	}
	switch {
	case !e.started:
		e.total = joules
		e.started = true
	case ok && !device.PowerDraw.Plausible(watts):
		e.rate.older, e.rate.newer = sample{}, sample{joules, time.Now()}
	case hasPrevious && joules > e.last:
		e.total += joules - e.last
	}
	e.last = joules
	to.Add(device.Energy, e.total)
}

// maxIdleSkew is how far the idle counter can be ahead of the clock.
// It counts whole milliseconds, and is read just before the clock.
const maxIdleSkew = 20 * time.Millisecond

// idleCounter derives an Intel GPU's utilization from the fraction of time that it was not powered down. sysfs
// has no better measure. The result is an upper bound, because even light work keeps a GPU powered up.
type idleCounter struct {
	path string
	rate counterRate
}

func (c *idleCounter) read(files *fileReader, to *device.Readings) {
	// A counter that is still 0 means that the GPU is not allowed to power down.
	seconds, ok := nonzero(dividedBy(1e3))(files.Read(c.path))
	if !ok {
		return
	}
	idle, span, ok := c.rate.update(seconds)
	if idle > 1 && idle <= 1.01+maxIdleSkew.Seconds()/span.Seconds() {
		idle = 1
	}
	if ok {
		to.Add(device.ComputeUtilization, 1-idle)
	}
}
