package drm

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// version is the format and the revision in the header of amdgpu's gpu_metrics.
type version struct{ format, revision byte }

// layout is where a version tells of throttling: the offset of a 64-bit mask of reasons,
// or of a run of 32-bit counters that each rise while one holds.
type layout struct {
	offset   int
	counters []causes
}

// instinctCounters are PROCHOT, the package's power, and the heat of the socket, the regulators and the memory.
var instinctCounters = []causes{alarm, powerLimit, heatLimit, heatLimit, heatLimit}

// layouts follows the structures in the kernel's kgd_pp_interface.h. The other
// versions have only a mask whose bits differ from chip to chip, or no fixed layout.
var layouts = map[version]layout{
	{1, 3}: {offset: 112},
	{1, 6}: {36, instinctCounters},
	{1, 7}: {44, instinctCounters},
	{1, 8}: {44, instinctCounters},
	{2, 2}: {offset: 120},
	{2, 3}: {offset: 120},
	{2, 4}: {offset: 120},
	// PROCHOT, three limits of power, and the heat of the processor's cores, the GPU and the rest.
	{3, 0}: {228, []causes{alarm, powerLimit, powerLimit, powerLimit, 0, heatLimit, heatLimit}},
}

// throttlers is by the SMU_THROTTLER bits of the kernel's amdgpu_smu.h, less those of an APU's processor.
var throttlers = []struct {
	bits  uint64
	cause causes
}{
	{0xff | 0x5f<<16, powerLimit},
	{0xffd << 32, heatLimit},
	{0xb << 44, alarm},
}

const (
	// RDNA 3 and 4 set hotspotBit even when cold, so it counts only within hotspotMargin degrees of the limit.
	hotspotBit    = 1 << 36
	hotspotMargin = 10
)

// firmwareTable reads throttling from amdgpu's gpu_metrics.
type firmwareTable struct {
	path string
	// counters is as the last read found them.
	counters []uint32
}

func (f *firmwareTable) read(files *files, to *device.Readings) {
	table, before := files.Read(f.path), f.counters
	if f.counters = nil; len(table) < 4 {
		return
	}
	layout, known := layouts[version{table[2], table[3]}]
	if !known {
		f.path = ""
		return
	}
	size := min(len(table), int(binary.LittleEndian.Uint16(table)))
	if size < layout.offset+max(8, 4*len(layout.counters)) {
		return
	}
	// The driver fills what it does not know with ones.
	fields := table[layout.offset:]
	if layout.counters == nil {
		if mask := binary.LittleEndian.Uint64(fields); mask != math.MaxUint64 {
			maskCauses(mask, *to).addTo(to)
		}
		return
	}
	for i := range layout.counters {
		f.counters = append(f.counters, binary.LittleEndian.Uint32(fields[4*i:]))
	}
	if slices.Contains(f.counters, math.MaxUint32) {
		f.counters = nil
	} else if len(before) == len(f.counters) {
		var found causes
		for i, cause := range layout.counters {
			if f.counters[i] > before[i] {
				found |= cause
			}
		}
		found.addTo(to)
	}
}

func maskCauses(mask uint64, readings device.Readings) (found causes) {
	temperature, _ := backend.PlausibleValue(readings, device.HotspotTemperature)
	if limit, ok := backend.PlausibleValue(readings, device.HotspotTemperatureSlowdownLimit); !ok || temperature < limit-hotspotMargin {
		mask &^= hotspotBit
	}
	for _, throttler := range throttlers {
		if mask&throttler.bits != 0 {
			found |= throttler.cause
		}
	}
	return found
}
