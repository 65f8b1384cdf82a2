package metal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// gpu is one IOAccelerator.
type gpu struct {
	node   node
	class  string
	driver driver
	card   card
}

func newGPU(n node) gpu {
	class := cmp.Or(n.text("IOClass"), n.text("IOObjectClass"))
	index := slices.IndexFunc(drivers[:], func(d driver) bool { return strings.HasPrefix(class, d.classPrefix) })
	return gpu{node: n, class: class, driver: drivers[index]}
}

// identity does not use the registry's entry id, because that changes when the Mac restarts.
func (g *gpu) identity(ids backend.NameIDs) device.Identity {
	identity := device.Identity{
		ID: g.card.address, Kind: device.KindGPU, Backend: device.BackendMetal, PCIAddress: g.card.address, Index: -1,
		Name: cmp.Or(g.node.text("model"), g.card.model, g.class), Vendor: g.driver.vendor, Driver: g.node.text("IOSourceVersion"),
		Integrated: g.driver.integrated,
	}
	if identity.ID == "" {
		identity.ID = ids.Next(device.BackendMetal, identity.Name)
	}
	return identity
}

func (g *gpu) readings() device.Readings {
	var readings device.Readings
	statistics := g.node.dictionary("PerformanceStatistics")
	for _, s := range slices.Concat(commonStatistics, g.driver.memory) {
		if value, ok := s.read(statistics); ok {
			readings.Add(s.sensor, value)
		}
	}
	used, hasUsed := backend.PlausibleValue(readings, device.MemoryUsed)
	if g.driver.integrated {
		// An integrated GPU uses the host's memory, so it has no total of its own.
		if hasUsed {
			readings.Add(device.SharedMemoryUsed, used)
		}
		return readings
	}
	megabytes, _ := g.node.number(vramKey)
	megabytes = cmp.Or(megabytes, g.card.megabytes)
	free, hasFree := backend.PlausibleValue(readings, device.MemoryFree)
	if megabytes != 0 {
		readings.Add(device.MemoryTotal, megabytes*(1<<20))
	} else if hasUsed && hasFree && used+free > 0 {
		readings.Add(device.MemoryTotal, used+free)
	}
	return readings
}

func (s *statistic) read(statistics node) (float64, bool) {
	for _, key := range s.keys {
		if value, ok := statistics.number(key); ok {
			return s.unit(value)
		}
	}
	return 0, false
}
