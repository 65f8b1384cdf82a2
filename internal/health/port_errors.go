package health

import (
	"fmt"
	"math"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// portErrorCounters lists the counters of a port that are a fault if they rise by more than a limit within a period.
var portErrorCounters = [...]struct {
	sensor device.Sensor
	name   string
	period time.Duration
	limit  func(*Limits) float64
}{
	{device.PortIntegrityErrors, "link integrity errors", time.Hour, func(*Limits) float64 { return 0 }},
	{device.PortBufferOverruns, "buffer overruns", time.Hour, func(*Limits) float64 { return 0 }},
	{device.PortSymbolErrors, "symbol errors", time.Hour, func(l *Limits) float64 { return l.PortSymbolErrors }},
	{device.PortRecoveries, "link recoveries", time.Minute, func(l *Limits) float64 { return l.PortRecoveries }},
}

// errorSum is the sum of a counter's recent increases.
type errorSum struct {
	total     float64
	increases []increase
}

type increase struct {
	at    time.Time
	count float64
}

// add drops the increases that came a whole period or more before the new one.
func (s *errorSum) add(latest increase, period time.Duration) {
	for len(s.increases) > 0 && latest.at.Sub(s.increases[0].at) >= period {
		s.total -= s.increases[0].count
		s.increases = s.increases[1:]
	}
	s.total += latest.count
	s.increases = append(s.increases, latest)
}

func (e *evidence) trackPortErrors(state *PortState) {
	for i, kind := range portErrorCounters {
		counter, known := e.counter(kind.sensor)
		if !known || counter.increase == 0 {
			continue
		}
		// If the previous read was more than a period ago, only a part of the increase is known to be in one period.
		share := min(1, kind.period.Seconds()/counter.interval.Seconds())
		sum := &e.history.port.errors[i]
		sum.add(increase{e.Time, math.Ceil(share * counter.increase)}, kind.period)
		if sum.total > kind.limit(e.limits) {
			state.Errors = fmt.Sprintf("%s rose by %.0f within %.0f min", kind.name, sum.total, kind.period.Minutes())
			state.ErrorsUntil = e.Time.Add(e.limits.PortQuietFor)
		}
	}
}

func portErrors(e *evidence) finding {
	if state := &e.history.state.Port; e.Time.Before(state.ErrorsUntil) {
		return found("%s", state.Errors)
	}
	return finding{known: true}
}
