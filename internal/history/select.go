package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// selectSources finds the sources that the caller may see, and that are about the query's device.
func (s *search) selectSources(present []device.Snapshot) error {
	sources := sourceCache{}
	// last holds each device as its latest event described it.
	last := map[string]*device.Identity{}
	for _, b := range s.blocks {
		for _, u := range b.sources {
			from := sources.get(u.source)
			if d := &from.device; len(s.Devices) > 0 && from.class <= classErrors && (last[d.ID] == nil || d.PCIAddress != "") {
				last[d.ID] = d
			}
		}
	}
	isSelected := func(string) bool { return true }
	if len(s.Devices) > 0 {
		ids, err := selectDevices(s.Devices, withGone(present, last))
		if err != nil {
			return err
		}
		isSelected = func(id string) bool { return id != "" && ids[id] }
	}
	for encoded, from := range sources {
		visible := s.User == "" || from.class <= classErrors || from.share == share{classUsers, s.User}
		if visible && (slices.ContainsFunc(strings.Split(from.device.ID, ","), isSelected) || isSelected(from.device.Parent)) {
			s.wanted[encoded.Value()] = true
		}
	}
	return nil
}

// withGone adds the devices that are known only from their events.
func withGone(present []device.Snapshot, last map[string]*device.Identity) []device.Snapshot {
	known := slices.Clone(present)
	for id, identity := range last {
		if slices.ContainsFunc(present, func(d device.Snapshot) bool { return d.ID == id }) {
			continue
		}
		// An address or an index means the device that has it now.
		gone := device.Snapshot{Identity: *identity}
		for i := range present {
			if present[i].PCIAddress == gone.PCIAddress {
				gone.PCIAddress = ""
			}
			if present[i].Kind == gone.Kind && present[i].Backend == gone.Backend && present[i].Index == gone.Index {
				gone.Index = -1
			}
		}
		known = append(known, gone)
	}
	return known
}

// selectDevices returns the ids under which the selected devices have events.
func selectDevices(selectors []string, known []device.Snapshot) (map[string]bool, error) {
	ids := map[string]bool{}
	for _, selector := range selectors {
		selected, err := inventory.Selector(selector).Select(known)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoDevice, err)
		}
		if len(selected) == 0 {
			return nil, fmt.Errorf("%w: %.100q names no device that this host has, or that has events; give an id, a PCI address or an index", ErrNoDevice, selector)
		}
		for _, d := range selected {
			ids[d.ID] = true
			// An error has the PCI address as its id while no backend reports the device.
			ids[d.PCIAddress] = true
		}
	}
	return ids, nil
}
