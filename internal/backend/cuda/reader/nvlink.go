//go:build linux && cgo

package reader

import (
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

var linkStateField = field{sensor: device.NVLinksUp, id: nvml.FI_DEV_NVLINK_GET_STATE, unit: unscaled}

// linkCounterFields lists each counter that Blackwell removed, followed by its replacement.
var linkCounterFields = []field{
	{sensor: device.NVLinkTransmit, id: nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, unit: kibibyte},
	{sensor: device.NVLinkTransmit, id: nvml.FI_DEV_NVLINK_COUNT_XMIT_BYTES, unit: unscaled},
	{sensor: device.NVLinkReceive, id: nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, unit: kibibyte},
	{sensor: device.NVLinkReceive, id: nvml.FI_DEV_NVLINK_COUNT_RCV_BYTES, unit: unscaled},
	{sensor: device.NVLinkRecoveryErrors, id: nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, unit: unscaled},
	{sensor: device.NVLinkRecoveryErrors, id: nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, unit: unscaled},
	{sensor: device.NVLinkReplayErrors, id: nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, unit: unscaled},
	{sensor: device.NVLinkCRCErrors, id: nvml.FI_DEV_NVLINK_ERROR_DL_CRC, unit: unscaled},
}

// nvlink5ErrorFields and bitErrorRateFields exist only from Blackwell on.
var nvlink5ErrorFields = []field{
	{sensor: device.NVLinkReceiveErrors, id: nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, unit: unscaled},
	{sensor: device.NVLinkIntegrityErrors, id: nvml.FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS, unit: unscaled},
	{sensor: device.NVLinkFailedRecoveries, id: nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS, unit: unscaled},
	{sensor: device.NVLinkEffectiveErrors, id: nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS, unit: unscaled},
	{sensor: device.NVLinkSymbolErrors, id: nvml.FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS, unit: unscaled},
}

// bitErrorRateFields hold a mantissa and an exponent, which sumLinks decodes.
var bitErrorRateFields = []field{
	{sensor: device.NVLinkEffectiveBitErrorRate, id: nvml.FI_DEV_NVLINK_COUNT_EFFECTIVE_BER, unit: unscaled},
	{sensor: device.NVLinkSymbolBitErrorRate, id: nvml.FI_DEV_NVLINK_COUNT_SYMBOL_BER, unit: unscaled},
}

// decodeBitErrorRate returns NaN for a value that has more bits than a rate has.
func decodeBitErrorRate(packed float64) float64 {
	if math.IsNaN(packed) || packed < 0 || packed > 0xfff {
		return math.NaN()
	}
	mantissa, exponent := int(packed)>>8, int(packed)&0xff
	// The driver reports 15e-255 for a link that has had no error.
	if exponent == 0xff {
		return 0
	}
	return float64(mantissa) / math.Pow10(exponent)
}

var linkCounters = [...]device.Sensor{
	device.NVLinkTransmit, device.NVLinkReceive,
	device.NVLinkRecoveryErrors, device.NVLinkReplayErrors, device.NVLinkCRCErrors, device.NVLinkReceiveErrors,
	device.NVLinkIntegrityErrors, device.NVLinkFailedRecoveries, device.NVLinkEffectiveErrors, device.NVLinkSymbolErrors,
}

// link is one NVLink.
type link struct {
	readingSet
	number int
	// lastCounts holds the latest value of each of linkCounters. If a link goes down and cannot be
	// read, its last values stay in the sums. Otherwise the sums would fall and look like a reset.
	lastCounts [len(linkCounters)]float64
}

func (l *link) planStateField(p *plan) { p.addFields(&l.readingSet, l.number, []field{linkStateField}) }

func (l *link) planStateCall(p *plan) {
	p.addCalls(&l.readingSet, []call{scalar(device.NVLinksUp, "nvmlDeviceGetNvLinkState", unscaled, withArgument(nvml.Device.GetNvLinkState, l.number))})
}

func (l *link) errorCall(sensor device.Sensor, counter nvml.NvLinkErrorCounter) call {
	return scalar(sensor, "nvmlDeviceGetNvLinkErrorCounter", unscaled, func(d nvml.Device) (uint64, nvml.Return) {
		return d.GetNvLinkErrorCounter(l.number, counter)
	})
}

// findLinks returns the links for which planState can read a state, and whether the search had no errors.
func findLinks(p *plan, planState func(*link, *plan)) ([]*link, bool) {
	search := &plan{lib: p.lib, handle: p.handle}
	links := make([]*link, nvml.NVLINK_MAX_LINKS)
	for number := range links {
		links[number] = &link{number: number}
		planState(links[number], search)
	}
	complete := search.run() == nvml.SUCCESS
	return slices.DeleteFunc(links, func(l *link) bool { return !l.has[device.NVLinksUp] }), complete
}

// hasNoLinks reports whether the driver returns a link count of 0.
func hasNoLinks(p *plan) bool {
	search := &plan{lib: p.lib, handle: p.handle}
	linkCount := &readingSet{}
	search.addFields(linkCount, 0, []field{{sensor: device.NVLinksUp, id: nvml.FI_DEV_NVLINK_LINK_COUNT, unit: unscaled}})
	return search.run() == nvml.SUCCESS && linkCount.variableCount == 1 && linkCount.readings[0].Value == 0
}

// planLinks finds a GPU's links and adds them to its plan. nvmlDeviceGetNvLinkState is
// tried last, because it can report a link that does not exist as inactive.
func planLinks(p *plan, gpu *readingSet) (links []*link, complete bool) {
	links, complete = findLinks(p, (*link).planStateField)
	if len(links) == 0 && complete && !hasNoLinks(p) {
		links, complete = findLinks(p, (*link).planStateCall)
	}
	if len(links) > 0 {
		p.addFields(gpu, 0, []field{{sensor: device.NVLinksToSwitch, id: nvml.FI_DEV_NVSWITCH_CONNECTED_LINK_COUNT, unit: unscaled}})
	}
	hasNVLink5 := len(links) > 0 && mayHaveNVLink5(p)
	for _, l := range links {
		l.planStateField(p)
		l.planStateCall(p)
		p.addFields(&l.readingSet, l.number, linkCounterFields)
		if hasNVLink5 {
			p.addFields(&l.readingSet, l.number, slices.Concat(nvlink5ErrorFields, bitErrorRateFields))
		}
		p.addCalls(&l.readingSet, []call{
			l.errorCall(device.NVLinkRecoveryErrors, nvml.NVLINK_ERROR_DL_RECOVERY),
			l.errorCall(device.NVLinkReplayErrors, nvml.NVLINK_ERROR_DL_REPLAY),
			l.errorCall(device.NVLinkCRCErrors, nvml.NVLINK_ERROR_DL_CRC_FLIT),
		})
	}
	if len(links) > 0 {
		p.addCalls(gpu, []call{remoteTypeCall(links)})
	}
	return links, complete
}

// mayHaveNVLink5 is false for a GPU that is known to be older. A library that answers its NVLink 5 fields has no real value for them.
func mayHaveNVLink5(p *plan) bool {
	if !p.lib.has("nvmlDeviceGetArchitecture") {
		return true
	}
	architecture, ret := p.handle.GetArchitecture()
	return ret != nvml.SUCCESS || architecture >= nvml.DEVICE_ARCH_BLACKWELL
}

// remoteTypeCall asks where the first link that is up ends. A GPU's links all end at the same kind of device.
func remoteTypeCall(links []*link) call {
	up := func() []*link { return slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return !l.isUp() }) }
	c := scalar(device.NVLinksToSwitch, "nvmlDeviceGetNvLinkRemoteDeviceType", unscaled, func(d nvml.Device) (int, nvml.Return) {
		links := up()
		switch remote, ret := d.GetNvLinkRemoteDeviceType(links[0].number); {
		case ret == nvml.SUCCESS && remote == nvml.NVLINK_DEVICE_TYPE_UNKNOWN:
			return 0, nvml.ERROR_NOT_SUPPORTED
		case remote == nvml.NVLINK_DEVICE_TYPE_SWITCH:
			return len(links), ret
		default:
			return 0, ret
		}
	})
	c.skipIf = func(*readingSet) bool { return !slices.ContainsFunc(links, (*link).isUp) }
	return c
}

// isUp is false for NVML's state 3, in which a link is active but carries no traffic.
func (l *link) isUp() bool {
	state, _ := l.readings.Value(device.NVLinksUp)
	return state == nvml.NVLINK_STATE_ACTIVE || state == nvml.NVLINK_STATE_SLEEP
}

// sumLinks adds the totals of a GPU's links to the GPU's readings.
func sumLinks(links []*link, to *readingSet) {
	var up, down float64
	for _, l := range links {
		for i := range l.readings {
			switch reading := &l.readings[i]; {
			case reading.Sensor == device.NVLinksUp && l.isUp():
				reading.Value = 1
				up++
			case reading.Sensor == device.NVLinksUp && reading.Value >= 0:
				reading.Value = 0
				down++
			case reading.Sensor == device.NVLinkEffectiveBitErrorRate, reading.Sensor == device.NVLinkSymbolBitErrorRate:
				reading.Value = decodeBitErrorRate(reading.Value)
			}
		}
	}
	if len(links) > 0 && int(up+down) == len(links) {
		to.put(device.NVLinksUp, up)
		to.put(device.NVLinksDown, down)
	}

	for _, f := range bitErrorRateFields {
		putWorst(links, f.sensor, to)
	}
	for i, sensor := range linkCounters {
		var sum float64
		anyRead := false
		for _, l := range links {
			if l.has[sensor] {
				l.lastCounts[i], _ = l.readings.Value(sensor)
				anyRead = true
			}
			sum += l.lastCounts[i]
		}
		if anyRead {
			to.put(sensor, sum)
		}
	}
}

// putWorst adds the highest plausible value among the links that are up. A link that is down has no meaningful rate.
func putWorst(links []*link, sensor device.Sensor, to *readingSet) {
	worst := -1.0
	for _, l := range links {
		if !l.has[sensor] || !l.isUp() {
			continue
		}
		if value, _ := l.readings.Value(sensor); sensor.Plausible(value) {
			worst = max(worst, value)
		}
	}
	if worst >= 0 {
		to.put(sensor, worst)
	}
}
