package check

import (
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// everyGPU is the word that NVIDIA_VISIBLE_DEVICES has for it.
const everyGPU = "all"

// choose returns the devices that some names mean, and a finding for each that may be missing from them.
func choose(host *client.Devices, names []string) (chosen []*device.Snapshot, doubts []Finding) {
	if len(names) == 0 {
		names = []string{everyGPU}
	}
	for _, name := range names {
		all := strings.EqualFold(name, everyGPU)
		found := matching(host, func(s *device.Snapshot) bool { return s.Is(name) || (all && s.Kind == device.KindGPU) })
		if len(found) == 0 {
			if found = matching(host, func(s *device.Snapshot) bool { return abbreviates(name, s.ID) }); len(found) > 1 {
				doubts = append(doubts, finding(Unknown, "%d devices begin with %q", len(found), name))
				continue
			}
		}
		switch blind := blindSpots(host); {
		case (all || len(found) == 0) && len(blind) > 0:
			doubts = appendNew(doubts, blind...)
		case all && len(found) == 0:
			doubts = appendNew(doubts, finding(Unknown, "no GPU was found"))
		case len(found) == 0:
			doubts = appendNew(doubts, finding(Unknown, "there is no device %q", name))
		}
		chosen = appendNew(chosen, found...)
	}
	return chosen, doubts
}

// chosen is choose for these criteria.
func (c *Criteria) chosen(host *client.Devices) ([]*device.Snapshot, []Finding) {
	chosen, doubts := choose(host, c.Names)
	if c.WithInstances {
		chosen = appendNew(chosen, matching(host, func(s *device.Snapshot) bool {
			return slices.ContainsFunc(chosen, func(gpu *device.Snapshot) bool { return gpu.ID == s.Parent })
		})...)
	}
	return chosen, doubts
}

func appendNew[T comparable](to []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(to, item) {
			to = append(to, item)
		}
	}
	return to
}

func matching(host *client.Devices, matches func(*device.Snapshot) bool) (found []*device.Snapshot) {
	for i := range host.Devices {
		if matches(&host.Devices[i]) {
			found = append(found, &host.Devices[i])
		}
	}
	return found
}

// abbreviates allows the start of a UUID, as CUDA_VISIBLE_DEVICES does.
func abbreviates(name, id string) bool {
	name, id = strings.ToUpper(name), strings.ToUpper(id)
	return (strings.HasPrefix(name, "GPU-") || strings.HasPrefix(name, "MIG-")) && strings.HasPrefix(id, name)
}

// blindSpots has a finding for each backend that may have GPUs which it cannot tell of.
func blindSpots(host *client.Devices) (findings []Finding) {
	for _, b := range host.Backends {
		switch {
		case b.Name == device.BackendCPU, b.Name == device.BackendKernelLog, b.Name == device.BackendKubelet:
		case b.Down():
			findings = append(findings, finding(Unknown, "the %s backend is down: %s", b.Name, b.Why()))
		case b.Starting:
			findings = append(findings, finding(Unknown, "the %s backend has not finished starting", b.Name))
		}
	}
	return findings
}
