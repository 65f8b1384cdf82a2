package devicetest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
)

const (
	// A device is slow below this share of its siblings' speed, or of its own earlier speed.
	slowShare = 0.8
	// A process can be slow for as long as it lives, because of where its threads and memory are.
	// So a device must be slow in this many attempts, each with new probes.
	attempts = 3
	// In a round of an attempt, each device is measured once.
	minRounds, maxRounds = 4, 25
	// A device is slower than its siblings only if it is below slowShare by this many standard errors.
	standardErrors = 3
	// A device is slower than it was if it stays so for this many rounds in which the host is not busy.
	quietRoundsToFail = 8
)

// speedKinds describes each [tester.Speed].
var speedKinds = [...]struct {
	name string
	in   func(*device.Speeds) *float64
	// Devices of one model are siblings if they have the same value for each of these sensors.
	limits []device.Sensor
}{
	tester.Compute:  {"compute", func(s *device.Speeds) *float64 { return &s.Compute }, []device.Sensor{device.PowerLimit}},
	tester.Memory:   {"memory", func(s *device.Speeds) *float64 { return &s.Memory }, []device.Sensor{device.PowerLimit}},
	tester.HostCopy: {"host copy", func(s *device.Speeds) *float64 { return &s.HostCopy }, []device.Sensor{device.PCIeWidth, device.PCIeMaxGeneration}},
}

// comparison is the measurements of one speed of one device.
type comparison struct {
	*subject
	speed tester.Speed
	// earlier is the speed in earlier tests, or 0. earlierOf says whose speed that was.
	earlier   float64
	earlierOf string
	// values has the result of each round so far.
	values []float64
	best   float64
	// keepsUp stays true once the device has been as fast as its siblings.
	keepsUp bool
	// finding is the conclusion of the attempts so far.
	finding error

	// These belong to the current attempt. logRatios has, for each round, the
	// logarithm of the device's speed divided by the median of its siblings' speeds.
	logRatios   []float64
	quietRounds int
}

// meter takes the measurements of a comparison.
type meter struct {
	measure func(*subject, tester.Speed) (tester.Measurement, error)
	reopen  func(*subject) error
}

func (r *run) measureSpeeds(ctx context.Context) {
	m := meter{
		measure: func(s *subject, speed tester.Speed) (tester.Measurement, error) {
			answer, err := s.probe.work(ctx, &tester.Request{Measure: speed})
			return answer.Measurement, err
		},
		reopen: func(s *subject) error {
			s.closeProbe()
			return r.open(ctx, s)
		},
	}
	for speed := range tester.Speed(len(speedKinds)) {
		var all []*comparison
		for _, s := range r.passing() {
			if s.slow == nil {
				all = append(all, newComparison(s, speed, r.Host.Devices))
			}
		}
		m.compare(all)
	}
}

// newComparison uses the siblings' records for a device that has none, which could otherwise pass just by being tested alone.
func newComparison(s *subject, speed tester.Speed, host []device.Snapshot) *comparison {
	c := &comparison{subject: s, speed: speed, earlierOf: "its own"}
	earlier := c.recordedSpeeds(s.known)
	if len(earlier) == 0 {
		c.earlierOf = "its siblings'"
		for i := range host {
			if c.isSibling(&host[i]) {
				earlier = append(earlier, c.recordedSpeeds(&host[i])...)
			}
		}
	}
	c.earlier = median(earlier)
	return c
}

func (c *comparison) recordedSpeeds(d *device.Snapshot) (speeds []float64) {
	for _, test := range d.Record.PassedTests {
		if value := *speedKinds[c.speed].in(&test.Speeds); value > 0 {
			speeds = append(speeds, value)
		}
	}
	return speeds
}

// compare sets slow for each device that is too slow, or in doubt.
func (m meter) compare(all []*comparison) {
	for attempt := 1; ; attempt++ {
		all = m.measureRounds(all)
		for _, c := range all {
			// Doubt in one attempt is doubt in all.
			if err := c.conclusion(); err == nil || c.finding == nil || isFault(c.finding) {
				c.finding = err
			}
			c.logRatios = nil
			c.quietRounds = 0
		}
		if attempt == attempts || !slices.ContainsFunc(all, func(c *comparison) bool { return c.finding != nil }) {
			break
		}
		inParallel(all, func(c *comparison) { c.end(m.reopen(c.subject)) })
		all = slices.DeleteFunc(all, (*comparison).hasEnded)
	}
	for _, c := range all {
		c.slow = c.finding
		c.slowSpeed = c.speed
	}
}

// measureRounds returns the devices whose test goes on. It measures one device at a time, because devices share the
// host's memory and PCIe switches. The host's load changes, so a device is compared with its siblings within each round.
func (m meter) measureRounds(all []*comparison) []*comparison {
	for round := 0; round < maxRounds && slices.ContainsFunc(all, (*comparison).inDoubt); round++ {
		for _, c := range all {
			measurement, err := m.measure(c.subject, c.speed)
			c.end(err)
			if err == nil {
				c.add(measurement)
			}
		}
		all = slices.DeleteFunc(all, (*comparison).hasEnded)
		for _, c := range all {
			c.compareWithSiblings(all)
		}
	}
	return all
}

func (c *comparison) latest() float64 { return c.values[len(c.values)-1] }

// add reports the median, so that one lucky round does not set the speed that later tests must reach.
func (c *comparison) add(measurement tester.Measurement) {
	c.values = append(c.values, measurement.Value)
	c.best = max(c.best, measurement.Value)
	*speedKinds[c.speed].in(&c.Speeds) = median(c.values)
	if !measurement.HostBusy {
		c.quietRounds++
	}
}

func (c *comparison) compareWithSiblings(all []*comparison) {
	var siblings []float64
	for _, other := range all {
		if c.isSibling(other.known) {
			siblings = append(siblings, other.latest())
		}
	}
	// A device that was in doubt does not pass just because its siblings' tests have ended.
	if len(siblings) == 0 && c.finding != nil {
		return
	}
	c.speedCompared = c.speedCompared || len(siblings) > 0 || c.earlier > 0
	c.logRatios = append(c.logRatios, math.Log(c.latest()/cmp.Or(median(siblings), c.latest())))
	if share, _ := c.shareOfSiblings(); len(c.logRatios) >= minRounds && share >= slowShare {
		c.keepsUp = true
	}
}

// shareOfSiblings returns the device's mean speed as a share of its siblings', and the highest share that noise could hide.
func (c *comparison) shareOfSiblings() (share, highest float64) {
	rounds := float64(len(c.logRatios))
	var mean, squares float64
	for _, value := range c.logRatios {
		mean += value / rounds
	}
	for _, value := range c.logRatios {
		squares += (value - mean) * (value - mean)
	}
	standardError := math.Sqrt(squares / (rounds - 1) / rounds)
	return math.Exp(mean), math.Exp(mean + standardErrors*standardError)
}

func (c *comparison) isSibling(other *device.Snapshot) bool {
	differs := func(sensor device.Sensor) bool {
		own, _ := c.known.Readings.Value(sensor)
		others, _ := other.Readings.Value(sensor)
		return own != others
	}
	sameModel := other.Name == c.Name && other.MIGProfile == c.MIGProfile
	return other.ID != c.ID && sameModel && !slices.ContainsFunc(speedKinds[c.speed].limits, differs)
}

// keepsItsSpeed needs only one fast round, because noise never makes a device faster.
func (c *comparison) keepsItsSpeed() bool { return c.best >= slowShare*c.earlier }

func (c *comparison) inDoubt() bool {
	err := c.conclusion()
	return err != nil && !isFault(err)
}

func (c *comparison) conclusion() error {
	name := speedKinds[c.speed].name
	tooSlow := func(share float64, of string) error {
		return deviceFault{fmt.Errorf("it is too slow: its %s speed is %d%% of %s", name, int(100*share), of)}
	}
	switch share, highest := c.shareOfSiblings(); {
	case !c.keepsUp && len(c.logRatios) >= minRounds && highest < slowShare:
		return tooSlow(share, "its siblings'")
	case !c.keepsItsSpeed() && c.quietRounds >= quietRoundsToFail:
		return tooSlow(c.best/c.earlier, c.earlierOf+" in earlier tests")
	case !c.keepsUp || !c.keepsItsSpeed():
		return fmt.Errorf("its %s speed is low at times, and the host may be too busy to measure it: test again on an idle node", name)
	default:
		return nil
	}
}

// median returns 0 for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
