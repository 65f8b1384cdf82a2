package drm

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const (
	// quietPeriodInterval is how often an idle card gets a chance to suspend.
	quietPeriodInterval = time.Minute
	// suspendMargin is the extra time that the kernel needs to suspend a card after its autosuspend delay.
	suspendMargin = 500 * time.Millisecond
	// idleUtilization is the utilization below which a card may be idle.
	idleUtilization = 0.05
)

// autosuspend avoids waking a suspended card, and lets an idle card suspend. Each read of a sensor restarts
// the kernel's autosuspend delay, so an idle card regularly gets a quiet period in which it is not read.
// The files that this type reads do not wake the card.
type autosuspend struct {
	card inventory.PCIDevice
	// A quiet period is needed only if it is longer than the collection interval (minQuietPeriod),
	// and allowed only if it ends before the monitor's timeout for a device's readings (maxQuietPeriod).
	minQuietPeriod, maxQuietPeriod time.Duration
	nextQuietPeriodAt, quietUntil  time.Time
}

func newAutosuspend(card inventory.PCIDevice, integrated bool, settings *backend.Settings) autosuspend {
	a := autosuspend{card: card, nextQuietPeriodAt: time.Now().Add(quietPeriodInterval)}
	// The display keeps an integrated GPU awake even if it is not read.
	if !integrated {
		a.minQuietPeriod = settings.Interval
		a.maxQuietPeriod = settings.Timeout + 2*settings.Interval
	}
	return a
}

// checkSuspended reports whether the card is suspended. If so, it ends the quiet period and postpones the next.
func (a *autosuspend) checkSuspended(now time.Time) bool {
	if !a.card.IsAsleep() {
		return false
	}
	a.nextQuietPeriodAt = now.Add(quietPeriodInterval)
	a.quietUntil = time.Time{}
	return true
}

func (a *autosuspend) inQuietPeriod(now time.Time) bool { return now.Before(a.quietUntil) }

// startQuietPeriodIfIdle is called after a read.
// If the card stays awake during the quiet period, something else is using it.
func (a *autosuspend) startQuietPeriodIfIdle(readings device.Readings) {
	now := time.Now()
	if utilization, _ := readings.Value(device.ComputeUtilization); now.Before(a.nextQuietPeriodAt) || utilization >= idleUtilization {
		return
	}
	a.nextQuietPeriodAt = now.Add(quietPeriodInterval)
	delaySeconds, ok := dividedBy(1e3)([]byte(a.card.Attribute("power/autosuspend_delay_ms")))
	period := time.Duration(delaySeconds*float64(time.Second)) + suspendMargin
	if ok && period > a.minQuietPeriod && period <= a.maxQuietPeriod && a.card.MaySleep() {
		a.quietUntil = now.Add(period)
	}
}
