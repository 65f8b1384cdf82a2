// Package check says whether devices and targets are fit for work, in one line.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Outcome is an answer. A later one outweighs an earlier: a fault that is seen stands, whatever else is not.
type Outcome uint8

// The outcomes.
const (
	Fit Outcome = iota
	Unknown
	Unfit
)

func (o Outcome) String() string { return [...]string{"fit", "unknown", "unfit"}[o] }

// Finding is an outcome and its reason.
type Finding struct {
	Outcome Outcome
	Reason  string
}

func finding(outcome Outcome, format string, args ...any) Finding {
	return Finding{outcome, fmt.Sprintf(format, args...)}
}

// Criteria is what is asked of a device beyond its verdict. A limit that is nil is off.
type Criteria struct {
	// Names are devices as people write them. With none, every GPU is meant.
	Names                    []string
	MinScore, MaxTemperature *float64
	// Strict also turns down a device whose failure is predicted.
	Strict bool
	// WithInstances has the name of a GPU also mean its MIG instances.
	WithInstances bool
}

// Devices has a finding for each thing that is wrong, or else one that sums up.
func (c *Criteria) Devices(host *client.Devices) []Finding {
	chosen, findings := c.chosen(host)
	for _, s := range chosen {
		if f := c.judge(host, s); f.Outcome != Fit {
			findings = append(findings, f)
		}
	}
	if len(findings) > 0 {
		return findings
	}
	if s := chosen[0]; len(chosen) == 1 {
		return []Finding{finding(Fit, "%s is %s", s.ID, s.Fault.State)}
	}
	if i := slices.IndexFunc(chosen, func(s *device.Snapshot) bool { return s.Fault.State != device.StateOK }); i >= 0 {
		return []Finding{finding(Fit, "%d devices can work, though %s", len(chosen), verdict(chosen[i]))}
	}
	return []Finding{finding(Fit, "%d devices are ok", len(chosen))}
}

func verdict(s *device.Snapshot) string {
	text := fmt.Sprintf("%s is %s: %s", s.ID, s.Fault.State, s.Message)
	if s.Fault.Action != device.ActionNone {
		text += "; action: " + s.Fault.Action.String()
	}
	return text
}

func (c *Criteria) judge(host *client.Devices, s *device.Snapshot) Finding {
	state, scored := s.Fault.State, s.Status != device.StatusUnknown
	celsius, measured := s.Readings.Value(device.Temperature)
	switch {
	// A failure is latched, so age takes nothing from it.
	case state != device.StateFailed && host.Stale(s):
		return finding(Unknown, "%s was last read %v ago", s.ID, host.Time.Sub(s.Time).Round(time.Second))
	case state >= device.StateDegraded, state == device.StatePredictedFailure && c.Strict:
		return Finding{Unfit, verdict(s)}
	case state == device.StateUnknown:
		return Finding{Unknown, verdict(s)}
	case c.MinScore != nil && scored && s.Score < *c.MinScore:
		return finding(Unfit, "%s scores %.3f, below %v: %s", s.ID, s.Score, *c.MinScore, s.Message)
	case c.MaxTemperature != nil && measured && celsius > *c.MaxTemperature:
		return finding(Unfit, "%s is at %v C, above %v C", s.ID, celsius, *c.MaxTemperature)
	case c.MinScore != nil && !scored:
		return finding(Unknown, "%s has no score", s.ID)
	case c.MaxTemperature != nil && !measured:
		return finding(Unknown, "%s gives no temperature", s.ID)
	}
	return Finding{}
}

// Best returns the id of the fittest device that meets the criteria, or "" if none does.
func (c *Criteria) Best(host *client.Devices) string {
	chosen, _ := c.chosen(host)
	// A GPU that is split into instances takes no work itself.
	split := map[string]bool{}
	for _, s := range chosen {
		split[s.Parent] = true
	}
	chosen = slices.DeleteFunc(chosen, func(s *device.Snapshot) bool { return split[s.ID] || c.judge(host, s).Outcome != Fit })
	if len(chosen) == 0 {
		return ""
	}
	return slices.MinFunc(chosen, func(a, b *device.Snapshot) int {
		return cmp.Or(
			cmp.Compare(a.Fault.State, b.Fault.State), cmp.Compare(b.Score, a.Score),
			// The score moves in steps, so an idle GPU ties with one that is half full.
			cmp.Compare(reading(b, device.MemoryFree, 0), reading(a, device.MemoryFree, 0)),
			cmp.Compare(reading(a, device.ComputeUtilization, 1), reading(b, device.ComputeUtilization, 1)),
		)
	}).ID
}

func reading(s *device.Snapshot, sensor device.Sensor, ifAbsent float64) float64 {
	if value, ok := s.Readings.Value(sensor); ok {
		return value
	}
	return ifAbsent
}

// Target judges the target that the first of the scopes has under an id, or else the only one there is of that id.
func Target(all []watchdog.TargetStats, id string, scopes ...string) Finding {
	named := slices.DeleteFunc(slices.Clone(all), func(t watchdog.TargetStats) bool { return t.ID != id })
	for _, scope := range scopes {
		if i := slices.IndexFunc(named, func(t watchdog.TargetStats) bool { return t.Scope == scope }); i >= 0 {
			named = named[i : i+1]
			break
		}
	}
	switch {
	case len(named) == 0:
		return finding(Unknown, "there is no target %q", id)
	case len(named) > 1:
		return finding(Unknown, "%d users have a target %q: add --user", len(named), id)
	}
	t := named[0]
	f := finding(Fit, "target %s is %s", id, t.State)
	switch t.State {
	case watchdog.StateFaulted, watchdog.StateRestarting, watchdog.StateFailed:
		f.Outcome = Unfit
	case watchdog.StateUnknown:
		f = finding(Unknown, "target %s is stopped, or cannot be seen", id)
	default:
	}
	if t.Fault != nil {
		f.Reason += fmt.Sprintf(": %s (%s)", t.Fault.Kind, t.Fault.Detail)
	}
	return f
}

// Sum gives the gravest of some findings, and counts the others that are not fit.
func Sum(findings []Finding) Finding {
	sum, others := slices.MaxFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Outcome, b.Outcome) }), -1
	for i, f := range findings {
		if f.Outcome != Fit {
			others++
		} else if sum.Outcome == Fit && i > 0 {
			sum.Reason += "; " + f.Reason
		}
	}
	if others > 0 {
		sum.Reason += fmt.Sprintf(" (and %d more)", others)
	}
	return sum
}
