package devicetest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
)

// simulated is a device whose measurements come from a function of the attempt, which counts from 0.
type simulated struct {
	device.Snapshot
	speed    func(attempt int) float64
	hostBusy bool
	// reopenErr ends the device's test after the first attempt.
	reopenErr error

	attempt, measurements int
}

func steady(speed float64) *simulated {
	return &simulated{speed: func(int) float64 { return speed }}
}

func (s *simulated) withEarlier(speeds ...float64) *simulated {
	for _, speed := range speeds {
		s.Record.PassedTests = append(s.Record.PassedTests, device.TestResult{Speeds: device.Speeds{HostCopy: speed}})
	}
	return s
}

func (s *simulated) with(change func(*simulated)) *simulated {
	change(s)
	return s
}

// compareHostCopy returns each device's result.
func compareHostCopy(devices ...*simulated) (results []Result) {
	bySubject := map[*subject]*simulated{}
	var all []*comparison
	var host []device.Snapshot
	for i, d := range devices {
		d.ID = strconv.Itoa(i)
		host = append(host, d.Snapshot)
	}
	for _, d := range devices {
		s := &subject{Result: Result{Identity: d.Identity}, known: &d.Snapshot}
		bySubject[s] = d
		all = append(all, newComparison(s, tester.HostCopy, host))
	}
	meter{
		measure: func(s *subject, _ tester.Speed) (tester.Measurement, error) {
			d := bySubject[s]
			d.measurements++
			return tester.Measurement{Value: d.speed(d.attempt), HostBusy: d.hostBusy}, nil
		},
		reopen: func(s *subject) error {
			bySubject[s].attempt++
			return bySubject[s].reopenErr
		},
	}.compare(slices.Clone(all))
	for _, c := range all {
		c.end(c.slow)
		results = append(results, c.Result)
	}
	return results
}

func TestSpeedsAreJudgedAgainstSiblingsAndEarlierTests(t *testing.T) {
	const siblings, earlier = "it is too slow: its host copy speed is %d%% of its siblings'", "it is too slow: its host copy speed is %d%% of its own in earlier tests"
	const busy = "its host copy speed is low at times, and the host may be too busy to measure it: test again on an idle node"
	slowUntil := func(fastAttempt int) *simulated {
		return &simulated{speed: func(attempt int) float64 { return map[bool]float64{true: 50, false: 100}[attempt < fastAttempt] }}
	}
	unopenable := func(s *simulated) { s.reopenErr = errors.New("gone") }
	for name, c := range map[string]struct {
		first   *simulated
		others  []*simulated
		outcome Outcome
		reason  string
	}{
		"alone":                  {first: steady(1)},
		"just fast enough":       {first: steady(81), others: []*simulated{steady(100), steady(100)}},
		"just too slow":          {steady(79.5), []*simulated{steady(100), steady(100)}, Failed, fmt.Sprintf(siblings, 79)},
		"one of two":             {steady(33.5), []*simulated{steady(100)}, Failed, fmt.Sprintf(siblings, 33)},
		"two of three":           {steady(30), []*simulated{steady(30), steady(100)}, Failed, fmt.Sprintf(siblings, 46)},
		"another model":          {first: steady(30).with(func(s *simulated) { s.Name = "T4" }), others: []*simulated{steady(100)}},
		"a narrower slot":        {first: steady(50).with(func(s *simulated) { s.Readings.Add(device.PCIeWidth, 8) }), others: []*simulated{steady(100)}},
		"slow in two processes":  {first: slowUntil(2), others: []*simulated{steady(100)}},
		"cannot be tried again":  {steady(30).with(unopenable), []*simulated{steady(100)}, Unknown, "gone"},
		"loses its sibling":      {steady(30), []*simulated{steady(100).with(unopenable)}, Unknown, busy},
		"one fast earlier test":  {first: steady(81).withEarlier(100, 0, 200, 100)},
		"all slower than before": {steady(75).withEarlier(100), []*simulated{steady(75)}, Failed, fmt.Sprintf(earlier, 75)},
		"no record of its own":   {steady(50), []*simulated{steady(50).withEarlier(100)}, Failed, fmt.Sprintf(siblings, 50) + " in earlier tests"},
		"slower on a busy host":  {steady(30).withEarlier(100).with(func(s *simulated) { s.hostBusy = true }), nil, Unknown, busy},
	} {
		t.Run(name, func(t *testing.T) {
			result := compareHostCopy(append([]*simulated{c.first}, c.others...)...)[0]
			assert.Equal(t, c.outcome, result.Outcome)
			assert.Equal(t, c.reason, result.Reason)
		})
	}
}

func TestHealthyDevicesAreMeasuredOnlyAFewTimes(t *testing.T) {
	first := steady(100).withEarlier(100)
	assert.InDelta(t, 100, compareHostCopy(first, steady(95))[0].Speeds.HostCopy, 0)
	assert.Equal(t, minRounds, first.measurements)
}

func TestNoiseFailsNoHealthyDeviceAndHidesNoSlowOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// The host takes up to two thirds of each measurement.
	noisy := func(speed float64) *simulated {
		return &simulated{speed: func(int) float64 { return speed / math.Pow(3, random.Float64()) }}
	}
	for range 1000 {
		for _, result := range compareHostCopy(noisy(100), noisy(100), noisy(100)) {
			require.Equal(t, Passed, result.Outcome, result.Reason)
		}
		require.Equal(t, Failed, compareHostCopy(noisy(33), noisy(100), noisy(100))[0].Outcome)
	}
}
