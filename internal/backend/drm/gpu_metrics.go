package drm

import (
	"encoding/binary"
	"math"
	"math/bits"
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
	// linksOffset, unless it is 0, locates the 16-bit state of each XGMI link.
	linksOffset int
}

// xgmiLinks is the number of link states at linksOffset.
const xgmiLinks = 8

// instinctCounters are PROCHOT, the package power, and the temperatures of the socket, the voltage
// regulators and the memory.
var instinctCounters = []throttleCauses{externalAlarm, powerLimit, thermalLimit, thermalLimit, thermalLimit}

// metricsLayouts follows the structures in the kernel's kgd_pp_interface.h. The other
// versions have only a mask whose bits differ from chip to chip, except for attributesVersion.
var metricsLayouts = map[metricsVersion]metricsLayout{
	{1, 3}: {offset: 112},
	{1, 6}: {offset: 36, counters: instinctCounters},
	{1, 7}: {offset: 44, counters: instinctCounters, linksOffset: 264},
	{1, 8}: {offset: 44, counters: instinctCounters, linksOffset: 264},
	{2, 2}: {offset: 120},
	{2, 3}: {offset: 120},
	{2, 4}: {offset: 120},
	// PROCHOT, three power limits, and the temperatures of the CPU cores, the GPU and the rest of the chip.
	{3, 0}: {offset: 228, counters: []throttleCauses{externalAlarm, powerLimit, powerLimit, powerLimit, 0, thermalLimit, thermalLimit}},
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

// gpuMetrics reads throttling and the states of XGMI links from amdgpu's gpu_metrics.
type gpuMetrics struct {
	path string
	// counters holds the values from the previous read.
	counters []uint64
	// hadLinkUp is false for a GPU that is used alone, as in a virtual machine. Its links are down on purpose.
	hadLinkUp bool
}

func (m *gpuMetrics) read(files *fileReader, to *device.Readings) {
	table := files.Read(m.path)
	previous := m.counters
	m.counters = nil
	if len(table) < 4 {
		return
	}
	version := metricsVersion{table[2], table[3]}
	table = table[:min(len(table), int(binary.LittleEndian.Uint16(table)))]
	layout, known := metricsLayouts[version]
	var links []uint64
	switch {
	case version == attributesVersion:
		layout.counters = instinctCounters
		m.counters, links = readAttributes(table)
	case !known:
		m.path = ""
	case layout.counters == nil:
		if mask := readValues(table, layout.offset, 8, 1); mask != nil && mask[0] != noValue {
			causesInMask(mask[0], *to).addTo(to)
		}
	default:
		m.counters = readValues(table, layout.offset, 4, len(layout.counters))
		if layout.linksOffset != 0 {
			links = readValues(table, layout.linksOffset, 2, xgmiLinks)
		}
	}
	m.addLinks(links, to)

	if slices.Contains(m.counters, noValue) {
		m.counters = nil
	} else if previous != nil && len(previous) == len(m.counters) {
		var found throttleCauses
		for i, cause := range layout.counters {
			if m.counters[i] > previous[i] {
				found |= cause
			}
		}
		found.addTo(to)
	}
}

// addLinks does not count a link that is disabled, or whose state the driver does not know.
func (m *gpuMetrics) addLinks(states []uint64, to *device.Readings) {
	const inactive, active = 0, 1
	var up, down float64
	for _, state := range states {
		switch state {
		case active:
			up++
		case inactive:
			down++
		}
	}
	m.hadLinkUp = m.hadLinkUp || up > 0
	if m.hadLinkUp && up+down > 0 {
		to.Add(device.XGMILinksUp, up)
		to.Add(device.XGMILinksDown, down)
	}
}

// noValue stands for a field of any size that has all bits set, which means that it has no value.
const noValue = math.MaxUint64

// readValues returns count little-endian numbers of size bytes each, or nil if the table is too short.
func readValues(table []byte, offset, size, count int) (values []uint64) {
	if offset+size*count > len(table) {
		return nil
	}
	for field := range slices.Chunk(table[offset:offset+size*count], size) {
		var padded [8]byte
		copy(padded[:], field)
		value := binary.LittleEndian.Uint64(padded[:])
		if bits.OnesCount64(value) == 8*size {
			value = noValue
		}
		values = append(values, value)
	}
	return values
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
