package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// Criteria selects devices and sets limits in addition to their verdicts. A nil limit is not checked.
type Criteria struct {
	// Selectors selects the devices to check. Empty means every GPU, switch and port.
	Selectors []inventory.Selector

	MinScore, MaxTemperature *float64
	// Strict makes a predicted failure unfit.
	Strict bool
	// IncludeMIGInstances also selects the MIG instances of each selected GPU.
	IncludeMIGInstances bool
	// MinGPUs is how many GPUs the host must have. A GPU with MIG instances counts once for each.
	MinGPUs int
	// AllowNoGPU makes a host with no GPU fit, instead of unknown.
	AllowNoGPU bool
	// ReadOnHost says that the devices were read by root and outside a container, so that no job has more access to them.
	ReadOnHost bool
}

// Devices returns a finding for each problem, or a single Fit finding if there is no problem.
func (c *Criteria) Devices(host *client.Devices) []Finding {
	selected, findings := c.Select(host)
	findings = appendUnique(findings, c.failedDrivers(host)...)
	if count, isShort := c.countGPUs(host); isShort {
		findings = append(findings, findingf(Unfit, "%s%d expected, %d found", TooFewGPUs, c.MinGPUs, count))
	}
	for _, s := range selected {
		if f := c.checkDevice(host, s); f.Outcome != Fit {
			findings = appendUnique(findings, f)
		}
	}
	supporting, problems := c.checkSupportingDevices(host, selected)
	findings = appendUnique(findings, problems...)
	if len(findings) > 0 {
		return findings
	}
	selected = append(selected, supporting...)
	if len(selected) == 1 {
		s := selected[0]
		return []Finding{findingf(Fit, "%s is %s", DeviceName(&s.Identity), s.Fault.State)}
	}
	if i := slices.IndexFunc(selected, func(s *device.Snapshot) bool { return s.Fault.State != device.StateOK }); i >= 0 {
		f := verdictFinding(Fit, selected[i])
		prefix := fmt.Sprintf("%d devices can run work, but ", len(selected))
		return []Finding{{Reason: prefix + f.Reason, Diagnosis: prefix + f.Diagnosis}}
	}
	return []Finding{findingf(Fit, "%d devices are ok", len(selected))}
}

// countGPUs returns the number of GPUs, and whether that is certainly less than MinGPUs.
func (c *Criteria) countGPUs(host *client.Devices) (count int, isShort bool) {
	hasInstances := map[string]bool{}
	for i := range host.Devices {
		hasInstances[host.Devices[i].Parent] = true
	}
	onlyNVIDIA := true
	for i := range host.Devices {
		if s := &host.Devices[i]; s.Kind == device.KindGPU && !hasInstances[s.ID] {
			count++
			onlyNVIDIA = onlyNVIDIA && s.Backend == device.BackendCUDA
		}
	}
	// AMD's partitions and Intel's tiles are not devices here, and every card has the same number of them.
	mayBePartitioned := !onlyNVIDIA && c.MinGPUs%count == 0
	return count, count < c.MinGPUs && !mayBePartitioned && len(c.unreadableBackends(host, device.KindGPU)) == 0
}

func (c *Criteria) checkSupportingDevices(host *client.Devices, selected []*device.Snapshot) ([]*device.Snapshot, []Finding) {
	supporting, problems := c.supportingDevices(host, selected)
	verdictOnly := Criteria{Strict: c.Strict}
	for _, s := range supporting {
		if f := verdictOnly.checkDevice(host, s); f.Outcome != Fit {
			problems = append(problems, f)
		}
	}
	return supporting, problems
}

func (c *Criteria) checkDevice(host *client.Devices, s *device.Snapshot) Finding {
	name := DeviceName(&s.Identity)
	state := s.Fault.State
	hasScore := s.Status != device.StatusUnknown
	celsius, hasTemperature := s.Readings.MainTemperature()
	switch {
	// A failed verdict is latched, so it is valid even when the snapshot is stale.
	case state != device.StateFailed && host.Stale(s):
		f := findingf(Unknown, "%s was last read %v ago", name, host.Time.Sub(s.Time).Round(time.Second))
		f.Diagnosis = inventory.Label(&s.Identity) + " has no recent reading"
		return f
	case state >= device.StateDegraded, state == device.StatePredictedFailure && c.Strict:
		return verdictFinding(Unfit, s)
	case state == device.StateUnknown:
		return verdictFinding(Unknown, s)
	case c.MinScore != nil && hasScore && s.Score < *c.MinScore:
		return findingf(Unfit, "%s has a score of %.3f, below the minimum of %v: %s", name, s.Score, *c.MinScore, s.Message)
	case c.MaxTemperature != nil && hasTemperature && celsius > *c.MaxTemperature:
		return findingf(Unfit, "%s is at %v C, above the maximum of %v C", name, celsius, *c.MaxTemperature)
	case c.MinScore != nil && !hasScore:
		return findingf(Unknown, "%s has no score", name)
	case c.MaxTemperature != nil && !hasTemperature:
		return findingf(Unknown, "%s has no temperature reading", name)
	}
	return Finding{}
}

// Best returns the id of the best device that meets the criteria, or "" if no device does or a switch has failed.
func (c *Criteria) Best(host *client.Devices) string {
	if slices.ContainsFunc(host.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindSwitch && stopsEveryJob(&s) }) {
		return ""
	}
	selected, _ := c.Select(host)
	// A GPU that is split into MIG instances cannot run work itself.
	hasInstances := map[string]bool{}
	for _, s := range selected {
		hasInstances[s.Parent] = true
	}
	selected = slices.DeleteFunc(selected, func(s *device.Snapshot) bool { return hasInstances[s.ID] || c.checkDevice(host, s).Outcome != Fit })
	if len(selected) == 0 {
		return ""
	}
	return slices.MinFunc(selected, func(a, b *device.Snapshot) int {
		return cmp.Or(
			cmp.Compare(a.Fault.State, b.Fault.State), cmp.Compare(b.Score, a.Score),
			// The score changes in steps, so an idle GPU and a half-full GPU can have the same score.
			cmp.Compare(readingOr(b, device.MemoryFree, 0), readingOr(a, device.MemoryFree, 0)),
			cmp.Compare(readingOr(a, device.ComputeUtilization, 1), readingOr(b, device.ComputeUtilization, 1)),
		)
	}).ID
}

func readingOr(s *device.Snapshot, sensor device.Sensor, fallback float64) float64 {
	if value, ok := s.Readings.Value(sensor); ok {
		return value
	}
	return fallback
}
