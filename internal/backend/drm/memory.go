package drm

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// accountMemory adds what is free. An APU's VRAM is only a carve-out that is often
// full, with the rest of its work in the host's memory, so it is given the two together.
func accountMemory(readings *device.Readings, integrated bool) {
	if integrated {
		addShared(readings, device.MemoryUsed, device.SharedMemoryUsed)
		addShared(readings, device.MemoryTotal, device.SharedMemoryTotal)
	}
	addFree(readings, device.MemoryFree, device.MemoryUsed, device.MemoryTotal)
	addFree(readings, device.SharedMemoryFree, device.SharedMemoryUsed, device.SharedMemoryTotal)
}

func addShared(readings *device.Readings, own, shared device.Sensor) {
	if _, ok := backend.PlausibleValue(*readings, own); !ok {
		return
	}
	i := slices.IndexFunc(*readings, func(r device.Reading) bool { return r.Sensor == own })
	if more, ok := backend.PlausibleValue(*readings, shared); ok {
		(*readings)[i].Value += more
	} else {
		*readings = slices.Delete(*readings, i, i+1)
	}
}

func addFree(readings *device.Readings, free, used, total device.Sensor) {
	part, hasPart := backend.PlausibleValue(*readings, used)
	if whole, ok := backend.PlausibleValue(*readings, total); ok && hasPart && part <= whole {
		readings.Add(free, whole-part)
	}
}
