package drm

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const (
	// restEvery is how often an idle card is given the chance to sleep, and restMargin the kernel's time to act on it.
	restEvery, restMargin = time.Minute, 500 * time.Millisecond
	// idleBelow is the utilization under which a card may have nothing to do.
	idleBelow = 0.05
)

// sleep leaves a suspended card asleep, and lets an idle one fall asleep: each read
// of a sensor starts the kernel's autosuspend delay again. The files here wake nothing.
type sleep struct {
	card inventory.PCIDevice
	// A rest is needed if it is longer than the interval, and possible if it is shorter than the monitor's patience.
	shortestRest, longestRest time.Duration
	offerAt, restUntil        time.Time
}

func newSleep(card inventory.PCIDevice, integrated bool, settings *backend.Settings) sleep {
	s := sleep{card: card, offerAt: time.Now().Add(restEvery)}
	// The display keeps an integrated GPU awake whatever is read.
	if !integrated {
		s.shortestRest, s.longestRest = settings.Interval, settings.Timeout+2*settings.Interval
	}
	return s
}

func (s *sleep) asleep(now time.Time) bool {
	if !s.card.IsAsleep() {
		return false
	}
	s.offerAt, s.restUntil = now.Add(restEvery), time.Time{}
	return true
}

func (s *sleep) resting(now time.Time) bool { return now.Before(s.restUntil) }

// offerRest comes after a read. A card that stays awake through its rest is held by something else.
func (s *sleep) offerRest(readings device.Readings) {
	now := time.Now()
	if busy, _ := readings.Value(device.ComputeUtilization); now.Before(s.offerAt) || busy >= idleBelow {
		return
	}
	s.offerAt = now.Add(restEvery)
	seconds, ok := per(1e3)([]byte(s.card.Attribute("power/autosuspend_delay_ms")))
	rest := time.Duration(seconds*float64(time.Second)) + restMargin
	if ok && rest > s.shortestRest && rest <= s.longestRest && s.card.MaySleep() {
		s.restUntil = now.Add(rest)
	}
}
