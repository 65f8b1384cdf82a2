package devicetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
)

const (
	// A device is slow below this share of its siblings' speed, or of its own earlier speed.
	slowShare = 0.8
	// In a round, each device is measured once. A device keeps up with its siblings once it has
	// had passingLead more fast rounds than slow ones, and is slower after failingLead more slow ones.
	passingLead, failingLead = 2, 12
	// A device is slower than it was if it stays so for this many rounds in which the host is not busy.
	quietRoundsToFail = 20
	maxRounds         = 60
)

// speedKinds describes each [tester.Speed].
var speedKinds = [...]struct {
	name, unit string
	in         func(*device.Speeds) *float64
	// Devices of one model are siblings if they have the same value for each of these sensors.
	limits []device.Sensor
}{
	tester.Compute:  {"compute", "GFLOP/s", func(s *device.Speeds) *float64 { return &s.Compute }, []device.Sensor{device.PowerLimit}},
	tester.Memory:   {"memory", "GB/s", func(s *device.Speeds) *float64 { return &s.Memory }, []device.Sensor{device.PowerLimit}},
	tester.HostCopy: {"host copy", "GB/s", func(s *device.Speeds) *float64 { return &s.HostCopy }, []device.Sensor{device.PCIeWidth, device.PCIeMaxGeneration}},
}

// comparison is the rounds of one speed of one device.
type comparison struct {
	*subject
	speed tester.Speed
	// earlier is 0 for a device that has no record.
	earlier float64
	// own and siblings have a value for each round. siblings is the median of the siblings' values.
	own, siblings []float64
	// lead is the number of fast rounds minus the number of slow ones. It stays once it is passingLead.
	lead        int
	quietRounds int
}

// measureSpeeds measures one device at a time, because devices share the host's memory and PCIe switches.
func (r *run) measureSpeeds(ctx context.Context) {
	for speed := range tester.Speed(len(speedKinds)) {
		var all []*comparison
		for _, s := range r.passing() {
			if s.slow == nil {
				all = append(all, newComparison(s, speed))
			}
		}
		compare(all, func(s *subject) (tester.Measurement, error) {
			answer, err := s.probe.work(ctx, &tester.Request{Measure: speed})
			return answer.Measurement, err
		})
	}
}

func newComparison(s *subject, speed tester.Speed) *comparison {
	var earlier []float64
	for _, test := range s.known.Record.PassedTests {
		if value := *speedKinds[speed].in(&test.Speeds); value > 0 {
			earlier = append(earlier, value)
		}
	}
	return &comparison{subject: s, speed: speed, earlier: median(earlier)}
}

// compare measures again while any device is in doubt. Noise from the host slows devices
// in turn, so a device is blamed only if it is slow in round after round.
func compare(all []*comparison, measure func(*subject) (tester.Measurement, error)) {
	for round := 0; round < maxRounds && slices.ContainsFunc(all, (*comparison).inDoubt); round++ {
		for _, c := range all {
			measurement, err := measure(c.subject)
			c.end(err)
			c.add(measurement)
		}
		all = slices.DeleteFunc(all, func(c *comparison) bool { return c.Outcome != Passed })
		for _, c := range all {
			c.compareWithSiblings(all)
		}
	}
	for _, c := range all {
		c.slow = c.conclusion()
		c.slowSpeed = c.speed
	}
}

func (c *comparison) best() *float64 { return speedKinds[c.speed].in(&c.Speeds) }

func (c *comparison) add(measurement tester.Measurement) {
	c.own = append(c.own, measurement.Value)
	*c.best() = max(*c.best(), measurement.Value)
	if !measurement.HostBusy {
		c.quietRounds++
	}
}

func (c *comparison) compareWithSiblings(all []*comparison) {
	round := len(c.own) - 1
	var values []float64
	for _, other := range all {
		if c.isSibling(other) {
			values = append(values, other.own[round])
		}
	}
	c.siblings = append(c.siblings, median(values))
	switch {
	case c.lead == passingLead:
	case c.own[round] >= slowShare*c.siblings[round]:
		c.lead++
	default:
		c.lead--
	}
}

func (c *comparison) isSibling(other *comparison) bool {
	differs := func(sensor device.Sensor) bool {
		own, _ := c.known.Readings.Value(sensor)
		others, _ := other.known.Readings.Value(sensor)
		return own != others
	}
	sameModel := other.Name == c.Name && other.MIGProfile == c.MIGProfile
	return other != c && sameModel && !slices.ContainsFunc(speedKinds[c.speed].limits, differs)
}

// keepsItsSpeed needs only one fast round, because noise never makes a device faster.
func (c *comparison) keepsItsSpeed() bool { return *c.best() >= slowShare*c.earlier }

func (c *comparison) inDoubt() bool {
	err := c.conclusion()
	_, isSlow := errors.AsType[deviceFault](err)
	return err != nil && !isSlow
}

func (c *comparison) conclusion() error {
	kind := &speedKinds[c.speed]
	tooSlow := func(value, expected float64, whose string) error {
		return deviceFault{fmt.Errorf("its %s speed is %.1f %s, %.0f%% of %s %.1f", kind.name, value/1e9, kind.unit, math.Floor(100*value/expected), whose, expected/1e9)}
	}
	switch {
	case c.lead <= -failingLead:
		return tooSlow(median(c.own), median(c.siblings), "its siblings'")
	case !c.keepsItsSpeed() && c.quietRounds >= quietRoundsToFail:
		return tooSlow(*c.best(), c.earlier, "its earlier")
	case c.lead < passingLead || !c.keepsItsSpeed():
		return fmt.Errorf("its %s speed is low at times, and the host may be too busy to measure it: test again on an idle node", kind.name)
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
