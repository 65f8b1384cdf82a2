package health

import (
	"math"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// Two loads are alike within these shares of the power limit and of the time.
	likePower, likeUtilization = 0.1, 0.15
	// flat is the spread of temperatures, in Celsius, within which a GPU has stopped warming or cooling.
	flat = 5
	// drift is the time constant with which a baseline follows the room.
	drift = 2 * time.Hour
	// A GPU that is busy all the time and draws less than stalledPower of its limit is probably spinning.
	stalledUtilization, stalledPower = 0.99, 0.3
	// keptBaselines is more than there are loads that are not alike.
	keptBaselines = 100
)

// load is how hard a GPU works. Power is what makes heat, and utilization stands in for it where it is not read.
type load struct{ power, utilization float64 }

func loadOf(readings device.Readings) (l load, known bool) {
	percent, hasPower := powerPercent(readings)
	if hasPower {
		l.power = percent / 100
	}
	l.utilization, known = readings.Value(device.ComputeUtilization)
	return l, known || hasPower
}

func (l load) like(other load) bool {
	return math.Abs(l.power-other.power) <= likePower && math.Abs(l.utilization-other.utilization) <= likeUtilization
}

// sample is a read, or the mean of some.
type sample struct {
	load
	temperature, score float64
	// faulted is true of a read whose verdict was not ok, and whose score may be capped.
	faulted bool
}

// norms is what is usual for one GPU.
type norms struct {
	// run is the latest reads, all at a load like the one that began it.
	run       []sample
	runLoad   load
	runBegan  time.Time
	sampledAt time.Time
	// baseline is nil until the run has been flat. Until the run has settled it follows the reads.
	baseline *sample
	settled  bool
	// kept holds the baseline of each load at which a run has settled.
	kept []*sample

	spinningSince time.Time
	// open is the deviations whose episode has been announced and is not over, and streaks counts toward one.
	open    [deviations]bool
	streaks [deviations]int
}

const deviations = device.DeviationSuspectedStall + 1

func (n *norms) observe(config *Baselines, s *device.Snapshot, found *Findings) {
	now, known := loadOf(s.Readings)
	n.watchForStall(config, s, now, found)
	temperature, hasTemperature := s.Readings.Value(device.Temperature)
	if !known || !hasTemperature {
		n.run, n.baseline = n.run[:0], nil
		return
	}
	if len(n.run) == 0 || !now.like(n.runLoad) {
		n.run, n.runLoad, n.runBegan, n.baseline, n.settled = n.run[:0], now, s.Time, nil, false
	}
	latest, elapsed := sample{now, temperature, s.Score, s.Fault.State != device.StateOK}, s.Time.Sub(n.sampledAt)
	n.run, n.sampledAt = append(slices.Delete(n.run, 0, max(0, len(n.run)+1-config.Samples)), latest), s.Time

	if n.baseline != nil {
		n.compare(s, found, device.DeviationTemperature, temperature, n.baseline.temperature, config.Temperature)
		// A verdict caps the score, and is an event of its own.
		if s.Fault.State == device.StateOK {
			n.compare(s, found, device.DeviationScore, s.Score, n.baseline.score, config.Score)
		}
	}
	if s.Fault.State == device.StateOK {
		n.learn(config, s.Time, elapsed)
	}
}

// compare announces a deviation once, and again only after it has fallen back to half.
func (n *norms) compare(s *device.Snapshot, found *Findings, deviation device.Deviation, value, baseline, allowed float64) {
	if off := math.Abs(value - baseline); off > allowed+1e-9 {
		n.announce(s, found, deviation, value, baseline)
	} else if off <= allowed/2 {
		n.open[deviation] = false
	}
}

func (n *norms) announce(s *device.Snapshot, found *Findings, deviation device.Deviation, value, baseline float64) {
	// Heat lowers the score and sets a GPU apart from its siblings, which is all one episode.
	explained := n.open[device.DeviationTemperature] && (deviation == device.DeviationScore || deviation == device.DeviationHotterThanSiblings)
	wasOpen := n.open[deviation]
	if n.open[deviation] = true; !wasOpen && !explained {
		found.Anomalies = append(found.Anomalies, device.Anomaly{DeviceID: s.ID, Time: s.Time, Deviation: deviation, Value: value, Baseline: baseline})
	}
}

func (n *norms) learn(config *Baselines, now time.Time, elapsed time.Duration) {
	mean, isFlat := n.mean(config.Samples)
	deviating := n.open[device.DeviationTemperature] || n.open[device.DeviationScore]
	switch {
	case !isFlat:
	case n.settled:
		if !deviating {
			share := min(float64(elapsed)/float64(drift), 1)
			n.baseline.temperature += share * (mean.temperature - n.baseline.temperature)
			n.baseline.score += share * (mean.score - n.baseline.score)
		}
	case now.Sub(n.runBegan) >= config.Settle:
		// What was usual at this load before goes first, so that a fault from between two jobs shows.
		n.settled = true
		if i := slices.IndexFunc(n.kept, func(kept *sample) bool { return kept.like(mean.load) }); i >= 0 {
			n.baseline = n.kept[i]
		} else if !deviating || n.baseline == nil {
			n.baseline = &mean
			n.kept = append(n.kept[max(0, len(n.kept)+1-keptBaselines):], &mean)
		}
	case !deviating:
		n.baseline = &mean
	}
}

// mean also reports whether the run is long enough, its temperature flat, and every verdict in it ok.
func (n *norms) mean(samples int) (mean sample, isFlat bool) {
	lowest, highest, count := math.Inf(1), math.Inf(-1), float64(len(n.run))
	for _, s := range n.run {
		mean.power, mean.utilization = mean.power+s.power/count, mean.utilization+s.utilization/count
		mean.temperature, mean.score = mean.temperature+s.temperature/count, mean.score+s.score/count
		lowest, highest = min(lowest, s.temperature), max(highest, s.temperature)
	}
	return mean, len(n.run) >= samples && highest-lowest <= flat && !slices.ContainsFunc(n.run, func(s sample) bool { return s.faulted })
}

// watchForStall leaves it to the caller to see whether there is a process: a card
// can also latch at full utilization with none.
func (n *norms) watchForStall(config *Baselines, s *device.Snapshot, now load, found *Findings) {
	if now.utilization < stalledUtilization || now.power == 0 || now.power >= stalledPower {
		n.spinningSince, n.open[device.DeviationSuspectedStall] = time.Time{}, false
		return
	}
	if n.spinningSince.IsZero() {
		n.spinningSince = s.Time
	}
	if s.Time.Sub(n.spinningSince) >= config.StallAfter {
		draw, _ := s.Readings.Value(device.PowerDraw)
		limit, _ := s.Readings.Value(device.PowerLimit)
		n.announce(s, found, device.DeviationSuspectedStall, draw, limit)
	}
}

// DismissStall says that a suspected stall had no process. It can be suspected again after as long.
func (h *History) DismissStall() {
	h.norms.spinningSince, h.norms.open[device.DeviationSuspectedStall] = time.Time{}, false
}
