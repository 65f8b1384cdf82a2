package opencl

import (
	"cmp"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// platformDevice is a device as listed by one platform. Several platforms can list the same device.
type platformDevice struct {
	device.Identity
	properties
	// nameID is an id made from the name and the position among the platform's devices with that name.
	nameID string
	// platform is the platform's position in the list.
	platform int
	handle   uintptr
}

// mergeDevices returns the readings of each device, by id.
func mergeDevices(platforms []reader.Platform) map[string]health.Observation {
	found := map[string]health.Observation{}
	for id, d := range chooseDevices(listPlatformDevices(platforms)) {
		observation := health.Observation{Identity: d.Identity, Readings: d.readings(d.Kind)}
		if available, ok := d.number(deviceAvailable); ok && available == 0 {
			observation.Outage = health.Outage{Reason: device.ReasonUnavailable, Detail: "the OpenCL driver reports the device as not available"}
		}
		found[id] = observation
	}
	return found
}

// chooseDevices returns each device once, by id, even if several platforms list it.
func chooseDevices(listed []*platformDevice) map[string]*platformDevice {
	// If one platform has no UUID or address for a device, another platform may have it.
	idByAddress := map[string]string{}
	idByNameID := map[string]string{}
	for _, d := range listed {
		if d.PCIAddress != "" && d.ID != d.PCIAddress {
			idByAddress[d.PCIAddress] = d.ID
		}
	}
	for _, d := range listed {
		if d.ID == d.PCIAddress {
			d.ID = cmp.Or(idByAddress[d.PCIAddress], d.ID)
		}
		if d.Kind == device.KindGPU {
			idByNameID[d.nameID] = cmp.Or(idByNameID[d.nameID], d.ID)
		}
	}
	best := map[string]*platformDevice{}
	addresses := map[string]string{}
	for _, d := range listed {
		d.ID = cmp.Or(d.ID, idByNameID[d.nameID], d.nameID)
		addresses[d.ID] = cmp.Or(addresses[d.ID], d.PCIAddress)
		if current := best[d.ID]; current == nil || slices.Compare(d.rank(), current.rank()) > 0 {
			best[d.ID] = d
		}
	}
	for id, d := range best {
		d.PCIAddress = addresses[id]
	}
	return best
}

func listPlatformDevices(platforms []reader.Platform) (listed []*platformDevice) {
	// The loader lists platforms in directory order, which must not decide which platform is chosen for a device.
	slices.SortStableFunc(platforms, func(a, b reader.Platform) int { return cmp.Compare(a.Name, b.Name) })
	for position, platform := range platforms {
		nameIDs := backend.NameIDs{}
		for i, values := range platform.Devices {
			d := &platformDevice{Identity: properties(values).identity(), properties: properties(values), platform: position}
			// The probe of an earlier version gives no handles.
			if i < len(platform.Handles) {
				d.handle = platform.Handles[i]
			}
			d.nameID = nameIDs.Next(device.BackendOpenCL, d.Name)
			listed = append(listed, d)
		}
	}
	return listed
}

// rank orders the listings of one device as a program would choose: available, then with a compiler,
// then with the most compute units.
func (d *platformDevice) rank() []uint64 {
	return []uint64{d.numberOrZero(deviceAvailable), d.numberOrZero(compilerAvailable), d.numberOrZero(maxComputeUnits)}
}
