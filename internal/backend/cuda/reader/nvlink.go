//go:build linux && cgo

package reader

import (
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
	{sensor: device.NVLinkReceiveErrors, id: nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, unit: unscaled},
}

var linkCounters = [...]device.Sensor{
	device.NVLinkTransmit, device.NVLinkReceive,
	device.NVLinkRecoveryErrors, device.NVLinkReplayErrors, device.NVLinkCRCErrors, device.NVLinkReceiveErrors,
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
func planLinks(p *plan) (links []*link, complete bool) {
	links, complete = findLinks(p, (*link).planStateField)
	if len(links) == 0 && complete && !hasNoLinks(p) {
		links, complete = findLinks(p, (*link).planStateCall)
	}
	for _, l := range links {
		l.planStateField(p)
		l.planStateCall(p)
		p.addFields(&l.readingSet, l.number, linkCounterFields)
		p.addCalls(&l.readingSet, []call{
			l.errorCall(device.NVLinkRecoveryErrors, nvml.NVLINK_ERROR_DL_RECOVERY),
			l.errorCall(device.NVLinkReplayErrors, nvml.NVLINK_ERROR_DL_REPLAY),
			l.errorCall(device.NVLinkCRCErrors, nvml.NVLINK_ERROR_DL_CRC_FLIT),
		})
	}
	return links, complete
}

// sumLinks adds the totals of a GPU's links to the GPU's readings.
func sumLinks(links []*link, to *readingSet) {
	var up, down float64
	for _, l := range links {
		for i := range l.readings {
			if state := &l.readings[i]; state.Sensor == device.NVLinksUp && state.Value >= 0 {
				// States above 1 mean that the link is asleep or held. Both count as up.
				state.Value = min(state.Value, 1)
				up += state.Value
				down += 1 - state.Value
			}
		}
	}
	if len(links) > 0 && int(up+down) == len(links) {
		to.put(device.NVLinksUp, up)
		to.put(device.NVLinksDown, down)
	}

	for i, sensor := range linkCounters {
		var sum float64
		anyRead := false
		for _, l := range links {
			if value, ok := l.readings.Value(sensor); ok {
				l.lastCounts[i] = value
				anyRead = true
			}
			sum += l.lastCounts[i]
		}
		if anyRead {
			to.put(sensor, sum)
		}
	}
}
