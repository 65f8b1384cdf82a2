package health

import (
	"math"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// Two loads are similar if their power and their utilization, both from 0 to 1, differ by no more than these.
	powerTolerance, utilizationTolerance = 0.1, 0.15
	// stableSpread is the range of temperatures, in Celsius, within which a GPU has stopped warming or cooling.
	stableSpread = 5
	// driftTimeConstant is how slowly a baseline adapts to changes of the room's temperature.
	driftTimeConstant = 2 * time.Hour
	// maxSavedBaselines is larger than the number of distinct loads.
	maxSavedBaselines = 100
)

// load is how hard a GPU works. Heat depends on power. Utilization is the substitute on GPUs that do not report power.
type load struct{ power, utilization float64 }

func loadOf(readings device.Readings) (l load, known bool) {
	percent, hasPower := powerPercent(readings)
	if hasPower {
		l.power = percent / 100
	}
	l.utilization, known = readings.Value(device.ComputeUtilization)
	return l, known || hasPower
}

func (l load) similarTo(other load) bool {
	return math.Abs(l.power-other.power) <= powerTolerance && math.Abs(l.utilization-other.utilization) <= utilizationTolerance
}

// sample is one read, or the mean of several reads.
type sample struct {
	load
	temperature, score float64
	// faulted is true if the read's verdict was not ok, so its score may be capped.
	faulted bool
}

// anomalyDetector learns the usual temperature and score of one GPU at each load, and reports deviations.
type anomalyDetector struct {
	// A period is a series of reads whose loads are similar to periodLoad, the load of the first read.
	periodLoad  load
	periodStart time.Time
	// samples holds the latest reads of the current period.
	samples   []sample
	sampledAt time.Time
	// baseline is nil until the temperature has been stable in this period. It tracks the reads until settled is true.
	baseline *sample
	settled  bool
	// savedBaselines holds the baseline of each load at which a period has settled.
	savedBaselines []*sample

	stalledSince time.Time
	// active is true for each deviation that has begun and not yet ended.
	active [deviationCount]bool
	// streaks counts the consecutive reads that showed each deviation.
	streaks [deviationCount]int
}

const deviationCount = device.DeviationSuspectedStall + 1

func (d *anomalyDetector) observe(config *Baselines, s *device.Snapshot, findings *Findings) {
	currentLoad, hasLoad := loadOf(s.Readings)
	d.detectStall(config, s, currentLoad, findings)
	temperature, hasTemperature := s.Readings.Value(device.Temperature)
	if !hasLoad || !hasTemperature {
		d.endPeriod()
		return
	}
	if len(d.samples) == 0 || !currentLoad.similarTo(d.periodLoad) {
		d.endPeriod()
		d.periodLoad = currentLoad
		d.periodStart = s.Time
		d.settled = false
	}
	elapsed := s.Time.Sub(d.sampledAt)
	d.sampledAt = s.Time
	d.samples = append(d.samples, sample{load: currentLoad, temperature: temperature, score: s.Score, faulted: s.Fault.State != device.StateOK})
	d.samples = slices.Delete(d.samples, 0, max(0, len(d.samples)-config.Samples))

	if d.baseline != nil {
		d.compareWithBaseline(s, findings, device.DeviationTemperature, temperature, d.baseline.temperature, config.Temperature)
		// A fault caps the score, and is already reported by its own event.
		if s.Fault.State == device.StateOK {
			d.compareWithBaseline(s, findings, device.DeviationScore, s.Score, d.baseline.score, config.Score)
		}
	}
	if s.Fault.State == device.StateOK {
		d.updateBaseline(config, s.Time, elapsed)
	}
}

func (d *anomalyDetector) endPeriod() {
	d.samples = d.samples[:0]
	d.baseline = nil
}

// compareWithBaseline reports a deviation once. The deviation ends when the difference falls to half of the allowed difference.
func (d *anomalyDetector) compareWithBaseline(s *device.Snapshot, findings *Findings, deviation device.Deviation, value, baseline, allowed float64) {
	if difference := math.Abs(value - baseline); difference > allowed+1e-9 {
		d.report(s, findings, deviation, value, baseline)
	} else if difference <= allowed/2 {
		d.active[deviation] = false
	}
}

// report marks a deviation as active, and adds an anomaly to the findings if the deviation is new.
func (d *anomalyDetector) report(s *device.Snapshot, findings *Findings, deviation device.Deviation, value, baseline float64) {
	// A high temperature also lowers the score and makes the GPU hotter than its siblings. Only the temperature is reported.
	causedByTemperature := d.active[device.DeviationTemperature] && (deviation == device.DeviationScore || deviation == device.DeviationHotterThanSiblings)
	if !d.active[deviation] && !causedByTemperature {
		findings.Anomalies = append(findings.Anomalies, device.Anomaly{DeviceID: s.ID, Time: s.Time, Deviation: deviation, Value: value, Baseline: baseline})
	}
	d.active[deviation] = true
}

func (d *anomalyDetector) updateBaseline(config *Baselines, now time.Time, elapsed time.Duration) {
	mean, stable := d.mean(config.Samples)
	deviating := d.active[device.DeviationTemperature] || d.active[device.DeviationScore]
	switch {
	case !stable:
	case d.settled:
		if !deviating {
			weight := min(float64(elapsed)/float64(driftTimeConstant), 1)
			d.baseline.temperature += weight * (mean.temperature - d.baseline.temperature)
			d.baseline.score += weight * (mean.score - d.baseline.score)
		}
	case now.Sub(d.periodStart) >= config.Settle:
		d.settled = true
		// A saved baseline for this load is preferred, so that a fault that began between two jobs is detected.
		if i := slices.IndexFunc(d.savedBaselines, func(saved *sample) bool { return saved.similarTo(mean.load) }); i >= 0 {
			d.baseline = d.savedBaselines[i]
		} else if !deviating || d.baseline == nil {
			d.baseline = &mean
			d.savedBaselines = append(d.savedBaselines[max(0, len(d.savedBaselines)+1-maxSavedBaselines):], &mean)
		}
	case !deviating:
		d.baseline = &mean
	}
}

// mean returns the mean of the samples. They are stable if there are enough of them, their temperatures
// are within stableSpread, and all their verdicts are ok.
func (d *anomalyDetector) mean(minSamples int) (mean sample, stable bool) {
	lowest, highest := math.Inf(1), math.Inf(-1)
	count := float64(len(d.samples))
	for _, s := range d.samples {
		mean.power += s.power / count
		mean.utilization += s.utilization / count
		mean.temperature += s.temperature / count
		mean.score += s.score / count
		lowest = min(lowest, s.temperature)
		highest = max(highest, s.temperature)
	}
	anyFaulted := slices.ContainsFunc(d.samples, func(s sample) bool { return s.faulted })
	return mean, len(d.samples) >= minSamples && highest-lowest <= stableSpread && !anyFaulted
}
