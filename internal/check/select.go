package check

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// Select returns the devices that must meet the criteria. It also returns a finding
// for each reason why that list may be incomplete.
func (c *Criteria) Select(host *client.Devices) (selected []*device.Snapshot, problems []Finding) {
	selectors := c.Selectors
	readsOnlyPorts := !slices.ContainsFunc(host.Backends, func(b client.Backend) bool { return reads(b, device.KindGPU) }) &&
		slices.ContainsFunc(host.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindPort })
	if len(selectors) == 0 && !readsOnlyPorts {
		selectors = []inventory.Selector{inventory.AllGPUs}
	}
	backendProblems := c.unreadableBackends(host, device.KindGPU)
	missing := slices.IndexFunc(host.Devices, isMissingGPU)
	for _, selector := range selectors {
		found, err := selector.Select(host.Devices)
		switch {
		case err != nil:
			problems = appendUnique(problems, findingf(Unknown, "%v", err))
		case (selector.IsAll() || len(found) == 0) && len(backendProblems) > 0:
			problems = appendUnique(problems, backendProblems...)
		case len(found) > 0, selector.IsAll() && c.AllowNoGPU:
		case selector.IsAll():
			problems = appendUnique(problems, findingf(Unknown, "no GPU was found"))
		case missing >= 0:
			// The selector may name it: a GPU that the driver does not list can lack an index, a UUID and an address.
			problems = appendUnique(problems, verdictFinding(Unfit, &host.Devices[missing]))
		default:
			problems = appendUnique(problems, findingf(Unknown, "there is no device %q", selector))
		}
		selected = appendUnique(selected, found...)
	}
	if c.IncludeMIGInstances {
		selected = appendUnique(selected, migInstancesOf(host, selected)...)
	}
	return selected, problems
}

// supportingDevices returns the devices that work needs besides the selected ones. Only their verdicts are checked. By default
// these are the switches and ports. If the user names devices, they are only those whose fault stops every job on the host.
func (c *Criteria) supportingDevices(host *client.Devices, selected []*device.Snapshot) (supporting []*device.Snapshot, problems []Finding) {
	byDefault := len(c.Selectors) == 0
	for i := range host.Devices {
		s := &host.Devices[i]
		isNetwork := s.Kind == device.KindSwitch || s.Kind == device.KindPort
		if ((byDefault && isNetwork) || stopsEveryJob(s)) && !slices.Contains(selected, s) {
			supporting = append(supporting, s)
		}
	}
	if byDefault {
		problems = c.unreadableBackends(host, device.KindPort)
	}
	return supporting, problems
}

func isMissingGPU(s device.Snapshot) bool {
	return s.Kind == device.KindGPU && s.Fault.Reason == device.ReasonVanished && stopsEveryJob(&s)
}

func stopsEveryJob(s *device.Snapshot) bool {
	switch s.Fault.Reason {
	case device.ReasonVanished, device.ReasonFabricNotReady, device.ReasonFabricUnhealthy:
		return s.Kind != device.KindPort && s.Parent == ""
	default:
		return s.Kind == device.KindSwitch && s.Fault.State == device.StateFailed
	}
}

func migInstancesOf(host *client.Devices, gpus []*device.Snapshot) []*device.Snapshot {
	var instances []*device.Snapshot
	for i := range host.Devices {
		s := &host.Devices[i]
		if slices.ContainsFunc(gpus, func(gpu *device.Snapshot) bool { return gpu.ID == s.Parent }) {
			instances = append(instances, s)
		}
	}
	return instances
}

func appendUnique[T comparable](to []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(to, item) {
			to = append(to, item)
		}
	}
	return to
}
