package drm

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
)

// metricsVersion is the format and the revision in the header of amdgpu's gpu_metrics.
type metricsVersion struct{ format, revision byte }

// metricsLayout locates the throttling data in one version of gpu_metrics. At offset there is either a 64-bit
// mask of reasons, or a series of 32-bit counters. Each counter increases while its cause is active.
type metricsLayout struct {
	offset   int
	counters []throttleCauses
}

// instinctCounters are PROCHOT, the package power, and the temperatures of the socket, the voltage
// regulators and the memory.
var instinctCounters = []throttleCauses{externalAlarm, powerLimit, thermalLimit, thermalLimit, thermalLimit}

// metricsLayouts follows the structures in the kernel's kgd_pp_interface.h. The other
// versions have only a mask whose bits differ from chip to chip, or no fixed layout.
var metricsLayouts = map[metricsVersion]metricsLayout{
	{1, 3}: {offset: 112},
	{1, 6}: {36, instinctCounters},
	{1, 7}: {44, instinctCounters},
	{1, 8}: {44, instinctCounters},
	{2, 2}: {offset: 120},
	{2, 3}: {offset: 120},
	{2, 4}: {offset: 120},
	// PROCHOT, three power limits, and the temperatures of the CPU cores, the GPU and the rest of the chip.
	{3, 0}: {228, []throttleCauses{externalAlarm, powerLimit, powerLimit, powerLimit, 0, thermalLimit, thermalLimit}},
}

// throttlerBits groups the SMU_THROTTLER bits of the kernel's amdgpu_smu.h by cause.
// The bits for an APU's CPU are left out.
var throttlerBits = []struct {
	bits  uint64
	cause throttleCauses
}{
	{0xff | 0x5f<<16, powerLimit},
	{0xffd << 32, thermalLimit},
	{0xb << 44, externalAlarm},
}

const (
	// RDNA 3 and 4 set hotspotBit even when the GPU is cold, so the bit counts only within hotspotMargin degrees of the limit.
	hotspotBit    = 1 << 36
	hotspotMargin = 10
)

// gpuMetrics reads throttling from amdgpu's gpu_metrics.
type gpuMetrics struct {
	path string
	// counters holds the values from the previous read.
	counters []uint32
}

func (m *gpuMetrics) read(files *fileReader, to *device.Readings) {
	table := files.Read(m.path)
	previous := m.counters
	m.counters = nil
	if len(table) < 4 {
		return
	}
	layout, known := metricsLayouts[metricsVersion{table[2], table[3]}]
	if !known {
		m.path = ""
		return
	}
	size := min(len(table), int(binary.LittleEndian.Uint16(table)))
	if size < layout.offset+max(8, 4*len(layout.counters)) {
		return
	}
	// The driver sets all bits of a field that has no value.
	fields := table[layout.offset:]
	if layout.counters == nil {
		if mask := binary.LittleEndian.Uint64(fields); mask != math.MaxUint64 {
			causesInMask(mask, *to).addTo(to)
		}
		return
	}
	for i := range layout.counters {
		m.counters = append(m.counters, binary.LittleEndian.Uint32(fields[4*i:]))
	}
	if slices.Contains(m.counters, math.MaxUint32) {
		m.counters = nil
	} else if len(previous) == len(m.counters) {
		var found throttleCauses
		for i, cause := range layout.counters {
			if m.counters[i] > previous[i] {
				found |= cause
			}
		}
		found.addTo(to)
	}
}

func causesInMask(mask uint64, readings device.Readings) (found throttleCauses) {
	temperature, _ := backend.PlausibleValue(readings, device.HotspotTemperature)
	if limit, ok := backend.PlausibleValue(readings, device.HotspotTemperatureSlowdownLimit); !ok || temperature < limit-hotspotMargin {
		mask &^= hotspotBit
	}
	for _, throttler := range throttlerBits {
		if mask&throttler.bits != 0 {
			found |= throttler.cause
		}
	}
	return found
}
