package drm

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// deriveMemory adds the readings of free memory. An APU's VRAM is only a small reserved part of the host's
// memory and is often full, while the rest of its data is in shared memory. So for an APU the two are summed.
func deriveMemory(readings *device.Readings, integrated bool) {
	if integrated {
		addShared(readings, device.MemoryUsed, device.SharedMemoryUsed)
		addShared(readings, device.MemoryTotal, device.SharedMemoryTotal)
	}
	addFree(readings, device.MemoryFree, device.MemoryUsed, device.MemoryTotal)
	addFree(readings, device.SharedMemoryFree, device.SharedMemoryUsed, device.SharedMemoryTotal)
}

func addShared(readings *device.Readings, dedicated, shared device.Sensor) {
	if _, ok := backend.PlausibleValue(*readings, dedicated); !ok {
		return
	}
	i := slices.IndexFunc(*readings, func(r device.Reading) bool { return r.Sensor == dedicated })
	if sharedBytes, ok := backend.PlausibleValue(*readings, shared); ok {
		(*readings)[i].Value += sharedBytes
	} else {
		*readings = slices.Delete(*readings, i, i+1)
	}
}

func addFree(readings *device.Readings, free, used, total device.Sensor) {
	usedBytes, hasUsed := backend.PlausibleValue(*readings, used)
	if totalBytes, ok := backend.PlausibleValue(*readings, total); ok && hasUsed && usedBytes <= totalBytes {
		readings.Add(free, totalBytes-usedBytes)
	}
}
