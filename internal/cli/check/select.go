package check

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// selectDevices returns the devices to check. It also returns an Unknown finding
// for each reason why that list may be incomplete.
func (c *Criteria) selectDevices(host *client.Devices) (selected []*device.Snapshot, unknowns []Finding) {
	selectors := c.Selectors
	if len(selectors) == 0 {
		selectors = []inventory.Selector{inventory.AllGPUs}
	}
	backendProblems := unreadableBackends(host)
	for _, selector := range selectors {
		found, err := selector.Select(host.Devices)
		switch {
		case err != nil:
			unknowns = appendUnique(unknowns, Finding{Unknown, err.Error()})
		case (selector.IsAll() || len(found) == 0) && len(backendProblems) > 0:
			unknowns = appendUnique(unknowns, backendProblems...)
		case selector.IsAll() && len(found) == 0:
			unknowns = appendUnique(unknowns, findingf(Unknown, "no GPU was found"))
		case len(found) == 0:
			unknowns = appendUnique(unknowns, findingf(Unknown, "there is no device %q", selector))
		}
		selected = appendUnique(selected, found...)
	}
	if c.IncludeMIGInstances {
		selected = appendUnique(selected, migInstancesOf(host, selected)...)
	}
	return selected, unknowns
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

// unreadableBackends returns a finding for each backend that may have GPUs but cannot list them.
func unreadableBackends(host *client.Devices) (findings []Finding) {
	for _, b := range host.Backends {
		switch description := backends.Describe(b.Name); {
		case description == nil, !slices.Contains(description.Kinds, device.KindGPU):
		case b.Down():
			findings = append(findings, findingf(Unknown, "the %s backend is down: %s", b.Name, b.Why()))
		case b.Starting && host.Problem(client.ProblemSlowDriver) != nil:
			findings = append(findings, findingf(Unknown, "the %s backend has not read every GPU yet, because the driver is slow: wait, or give a direct read a longer --timeout", b.Name))
		case b.Starting:
			findings = append(findings, findingf(Unknown, "the %s backend has not finished starting", b.Name))
		}
	}
	return findings
}
