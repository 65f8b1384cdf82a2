//go:build linux && cgo

package reader

import (
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

var linkStateField = field{sensor: device.NVLinksUp, id: nvml.FI_DEV_NVLINK_GET_STATE, unit: plain}

// linkCounterFields has, after each counter that Blackwell dropped, the one that replaces it.
var linkCounterFields = []field{
	{sensor: device.NVLinkTransmit, id: nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_TX, unit: kibibyte},
	{sensor: device.NVLinkTransmit, id: nvml.FI_DEV_NVLINK_COUNT_XMIT_BYTES, unit: plain},
	{sensor: device.NVLinkReceive, id: nvml.FI_DEV_NVLINK_THROUGHPUT_DATA_RX, unit: kibibyte},
	{sensor: device.NVLinkReceive, id: nvml.FI_DEV_NVLINK_COUNT_RCV_BYTES, unit: plain},
	{sensor: device.NVLinkRecoveryErrors, id: nvml.FI_DEV_NVLINK_ERROR_DL_RECOVERY, unit: plain},
	{sensor: device.NVLinkRecoveryErrors, id: nvml.FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, unit: plain},
	{sensor: device.NVLinkReplayErrors, id: nvml.FI_DEV_NVLINK_ERROR_DL_REPLAY, unit: plain},
	{sensor: device.NVLinkCRCErrors, id: nvml.FI_DEV_NVLINK_ERROR_DL_CRC, unit: plain},
	{sensor: device.NVLinkReceiveErrors, id: nvml.FI_DEV_NVLINK_COUNT_RCV_ERRORS, unit: plain},
}

var linkCounters = [...]device.Sensor{
	device.NVLinkTransmit, device.NVLinkReceive,
	device.NVLinkRecoveryErrors, device.NVLinkReplayErrors, device.NVLinkCRCErrors, device.NVLinkReceiveErrors,
}

// link is one NVLink.
type link struct {
	sheet
	number int
	// counted holds the latest of each of linkCounters. A link that goes down and
	// stops answering keeps its share of the sums, which would otherwise seem reset.
	counted [len(linkCounters)]float64
}

func (l *link) planStateField(p *plan) { p.addFields(&l.sheet, l.number, []field{linkStateField}) }

func (l *link) planStateCall(p *plan) {
	p.addCalls(&l.sheet, []call{scalar(device.NVLinksUp, "nvmlDeviceGetNvLinkState", plain, of(nvml.Device.GetNvLinkState, l.number))})
}

func (l *link) errorCall(sensor device.Sensor, counter nvml.NvLinkErrorCounter) call {
	return scalar(sensor, "nvmlDeviceGetNvLinkErrorCounter", plain, func(d nvml.Device) (uint64, nvml.Return) {
		return d.GetNvLinkErrorCounter(l.number, counter)
	})
}

// findLinks returns the links that have a state, asked for in one way, and whether every answer was clear.
func findLinks(p *plan, planState func(*link, *plan)) ([]*link, bool) {
	survey := &plan{lib: p.lib, handle: p.handle}
	links := make([]*link, nvml.NVLINK_MAX_LINKS)
	for number := range links {
		links[number] = &link{number: number}
		planState(links[number], survey)
	}
	sure := survey.run() == nvml.SUCCESS
	return slices.DeleteFunc(links, func(l *link) bool { return !l.has[device.NVLinksUp] }), sure
}

// hasNoLinks reports whether the driver says so outright.
func hasNoLinks(p *plan) bool {
	survey, answer := &plan{lib: p.lib, handle: p.handle}, &sheet{}
	survey.addFields(answer, 0, []field{{sensor: device.NVLinksUp, id: nvml.FI_DEV_NVLINK_LINK_COUNT, unit: plain}})
	return survey.run() == nvml.SUCCESS && answer.live == 1 && answer.readings[0].Value == 0
}

// planLinks finds a GPU's links and adds them to its plan. The plain call is the
// last resort, because it can call a link that is not there inactive.
func planLinks(p *plan) (links []*link, sure bool) {
	links, sure = findLinks(p, (*link).planStateField)
	if len(links) == 0 && sure && !hasNoLinks(p) {
		links, sure = findLinks(p, (*link).planStateCall)
	}
	for _, l := range links {
		l.planStateField(p)
		l.planStateCall(p)
		p.addFields(&l.sheet, l.number, linkCounterFields)
		p.addCalls(&l.sheet, []call{
			l.errorCall(device.NVLinkRecoveryErrors, nvml.NVLINK_ERROR_DL_RECOVERY),
			l.errorCall(device.NVLinkReplayErrors, nvml.NVLINK_ERROR_DL_REPLAY),
			l.errorCall(device.NVLinkCRCErrors, nvml.NVLINK_ERROR_DL_CRC_FLIT),
		})
	}
	return links, sure
}

// sumLinks puts the totals over a GPU's links on its sheet.
func sumLinks(links []*link, to *sheet) {
	var up, down float64
	for _, l := range links {
		for i := range l.readings {
			if state := &l.readings[i]; state.Sensor == device.NVLinksUp && state.Value >= 0 {
				// The states above 1 are links asleep or held, which are up.
				state.Value = min(state.Value, 1)
				up, down = up+state.Value, down+1-state.Value
			}
		}
	}
	if len(links) > 0 && int(up+down) == len(links) {
		to.put(device.NVLinksUp, up)
		to.put(device.NVLinksDown, down)
	}

	for i, sensor := range linkCounters {
		sum, fresh := 0.0, false
		for _, l := range links {
			if value, ok := l.readings.Value(sensor); ok {
				l.counted[i], fresh = value, true
			}
			sum += l.counted[i]
		}
		if fresh {
			to.put(sensor, sum)
		}
	}
}
