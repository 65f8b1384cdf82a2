package drm

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// shortestSpan keeps a counter's coarse steps out of its rate.
const shortestSpan = 500 * time.Millisecond

type sample struct {
	value float64
	at    time.Time
}

// rate is how fast a counter rises. A read that comes early, as after an error, reaches back to the one before the last.
type rate struct {
	shortest     time.Duration
	older, newer sample
}

func (r *rate) forget() { r.older, r.newer = sample{}, sample{} }

func (r *rate) take(value float64) (perSecond float64, span time.Duration, ok bool) {
	now := time.Now()
	if r.newer.at.IsZero() || now.Sub(r.newer.at) >= r.shortest {
		r.older, r.newer = r.newer, sample{value, now}
	}
	span = now.Sub(r.older.at)
	return (value - r.older.value) / span.Seconds(), span, !r.older.at.IsZero()
}

// energy gives Intel's energy, and the power that follows from it.
type energy struct {
	path string
	rate rate
	// total leaves out the steps that no card could have made. A fall would pass for a
	// reset, and the counter is the driver's, which only starts again with a new node.
	total, last float64
	counting    bool
}

func (e *energy) read(files *files, to *device.Readings) {
	joules, ok := per(1e6)(files.Read(e.path))
	if !ok {
		return
	}
	if !device.Energy.Plausible(joules) {
		to.Add(device.Energy, joules)
		return
	}
	continuous := !e.rate.newer.at.IsZero()
	watts, _, ok := e.rate.take(joules)
	if ok {
		to.Add(device.PowerDraw, watts)
	}
	switch {
	case !e.counting:
		e.total, e.counting = joules, true
	case ok && !device.PowerDraw.Plausible(watts):
		e.rate.older, e.rate.newer = sample{}, sample{joules, time.Now()}
	case continuous && joules > e.last:
		e.total += joules - e.last
	}
	e.last = joules
	to.Add(device.Energy, e.total)
}

// skew is how far the idle counter, which is in milliseconds and read a moment before our clock, can run ahead of it.
const skew = 20 * time.Millisecond

// awake gives the share of time for which an Intel GPU was not powered down. That is all
// that sysfs has for its utilization, and is an upper bound: light work keeps a GPU awake.
type awake struct {
	path string
	rate rate
}

func (a *awake) read(files *files, to *device.Readings) {
	// A counter that has never moved is of a GPU that is not allowed to power down.
	seconds, ok := nonzero(per(1e3))(files.Read(a.path))
	if !ok {
		return
	}
	idle, span, ok := a.rate.take(seconds)
	if idle > 1 && idle <= 1.01+skew.Seconds()/span.Seconds() {
		idle = 1
	}
	if ok {
		to.Add(device.ComputeUtilization, 1-idle)
	}
}
