package opencl

import (
	"cmp"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// offer is one device as one platform has it.
type offer struct {
	device.Identity
	properties
	// slug is its id by name, and by its place among the platform's devices of that name.
	slug string
}

// devices lists each device once, however many platforms offer it.
func devices(platforms []reader.Platform) map[string]health.Observation {
	offers := listOffers(platforms)
	// What one platform cannot identify, another may have.
	byAddress, bySlug := map[string]string{}, map[string]string{}
	for _, o := range offers {
		if o.PCIAddress != "" && o.ID != o.PCIAddress {
			byAddress[o.PCIAddress] = o.ID
		}
	}
	for _, o := range offers {
		if o.ID == o.PCIAddress {
			o.ID = cmp.Or(byAddress[o.PCIAddress], o.ID)
		}
		if o.Kind == device.KindGPU {
			bySlug[o.slug] = cmp.Or(bySlug[o.slug], o.ID)
		}
	}
	best, addresses := map[string]*offer{}, map[string]string{}
	for _, o := range offers {
		o.ID = cmp.Or(o.ID, bySlug[o.slug], o.slug)
		addresses[o.ID] = cmp.Or(addresses[o.ID], o.PCIAddress)
		if rival := best[o.ID]; rival == nil || slices.Compare(o.worth(), rival.worth()) > 0 {
			best[o.ID] = o
		}
	}
	found := make(map[string]health.Observation, len(best))
	for id, o := range best {
		o.PCIAddress = addresses[id]
		observation := health.Observation{Identity: o.Identity, Readings: o.readings(o.Kind)}
		if available, ok := o.number(deviceAvailable); ok && available == 0 {
			observation.Outage = health.Outage{Reason: device.ReasonUnavailable, Detail: "its OpenCL driver says that it cannot be used"}
		}
		found[id] = observation
	}
	return found
}

func listOffers(platforms []reader.Platform) (offers []*offer) {
	// The loader's order is that of a directory, and must not decide which offer is taken.
	slices.SortStableFunc(platforms, func(a, b reader.Platform) int { return cmp.Compare(a.Name, b.Name) })
	for _, platform := range platforms {
		slugs := backend.NameIDs{}
		for _, d := range platform.Devices {
			o := &offer{Identity: properties(d).identity(), properties: properties(d)}
			o.slug = slugs.Next(device.BackendOpenCL, o.Name)
			offers = append(offers, o)
		}
	}
	return offers
}

// worth orders the offers of one device: a program would take one that works, and all of it.
func (o *offer) worth() []uint64 {
	return []uint64{o.numberOrZero(deviceAvailable), o.numberOrZero(compilerAvailable), o.numberOrZero(maxComputeUnits)}
}
