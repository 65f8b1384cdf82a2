//go:build linux && cgo

package reader

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// gpmRefresh is how often the driver updates what GPM samples.
	gpmRefresh = 100 * time.Millisecond
	// maxRate, in MiB/s, is several times what all of a GPU's links carry.
	maxRate = 1 << 23
)

type gpmMetric struct {
	sensor device.Sensor
	id     nvml.GpmMetricId
}

// The activities are percentages. The traffic is in MiB/s, and is added up to bytes: NVML's
// own PCIe counters wrap at a width that it does not document.
var (
	activityMetrics = []gpmMetric{
		{device.GraphicsActivity, nvml.GPM_METRIC_GRAPHICS_UTIL},
		{device.SMActivity, nvml.GPM_METRIC_SM_UTIL},
		{device.SMOccupancy, nvml.GPM_METRIC_SM_OCCUPANCY},
		{device.TensorActivity, nvml.GPM_METRIC_ANY_TENSOR_UTIL},
		{device.FP16Activity, nvml.GPM_METRIC_FP16_UTIL},
		{device.FP32Activity, nvml.GPM_METRIC_FP32_UTIL},
		{device.FP64Activity, nvml.GPM_METRIC_FP64_UTIL},
		{device.DRAMActivity, nvml.GPM_METRIC_DRAM_BW_UTIL},
	}
	pcieMetrics = []gpmMetric{
		{device.PCIeTransmit, nvml.GPM_METRIC_PCIE_TX_PER_SEC},
		{device.PCIeReceive, nvml.GPM_METRIC_PCIE_RX_PER_SEC},
	}
	nvlinkMetrics = []gpmMetric{
		{device.NVLinkTransmit, nvml.GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC},
		{device.NVLinkReceive, nvml.GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC},
	}
)

// profile gives GPM's averages from one read to the next, of a GPU or of one of its MIG instances.
type profile struct {
	metrics           []gpmMetric
	previous, current nvml.GpmSample
	sampledAt         time.Time
	// totals holds the bytes so far of each kind of traffic.
	totals map[device.Sensor]device.Reading
}

// hasGPM reports whether a GPU has it, as Hopper and later do.
func hasGPM(lib *library, d nvml.Device) bool {
	if !lib.has("nvmlGpmQueryDeviceSupport", "nvmlGpmSampleAlloc", "nvmlGpmSampleFree", "nvmlGpmMetricsGet") {
		return false
	}
	support, ret := d.GpmQueryDeviceSupport()
	// After a passing error, the first sample shows.
	return support.IsSupportedDevice != 0 || (ret != nvml.SUCCESS && !unsupported(ret))
}

// call returns the call that takes a sample in one way, and compares it with the last.
func (p *profile) call(symbol string, take func(nvml.GpmSample) nvml.Return) call {
	return call{
		sensor: device.SMActivity,
		symbol: symbol,
		unless: func(*sheet) bool { return time.Since(p.sampledAt) < gpmRefresh },
		read: func(_ nvml.Device, to *sheet) (ret nvml.Return) {
			if p.current == nil {
				sample, ret := nvml.GpmSampleAlloc()
				if ret != nvml.SUCCESS {
					return ret
				}
				p.current = sample
			}
			if ret := take(p.current); ret != nvml.SUCCESS {
				return ret
			}
			then := p.sampledAt
			p.previous, p.current, p.sampledAt = p.current, p.previous, time.Now()
			if then.IsZero() {
				return nvml.SUCCESS
			}
			return p.compare(then, to)
		},
	}
}

// restart keeps the next average from reaching back over a reset or a change of MIG mode.
func (p *profile) restart() { p.sampledAt = time.Time{} }

func (p *profile) compare(then time.Time, to *sheet) nvml.Return {
	answers, ret := askGPM(p.current, p.previous, p.metrics)
	if ret != nvml.SUCCESS {
		return ret
	}
	for i, metric := range p.metrics {
		switch answer := &answers[i]; {
		case answer.ret != nvml.SUCCESS:
		case !metric.sensor.Cumulative():
			to.put(metric.sensor, percent.convert(answer.value))
		case answer.value >= 0 && answer.value <= maxRate:
			to.putReading(p.add(metric.sensor, answer.value*(1<<20)*p.sampledAt.Sub(then).Seconds(), then))
		default:
			to.put(metric.sensor, math.NaN())
		}
	}
	return nvml.SUCCESS
}

func (p *profile) add(sensor device.Sensor, bytes float64, from time.Time) device.Reading {
	total, counting := p.totals[sensor]
	if !counting {
		total = device.Reading{Sensor: sensor, Since: from}
	}
	total.Value += math.Round(bytes)
	if p.totals == nil {
		p.totals = map[device.Sensor]device.Reading{}
	}
	p.totals[sensor] = total
	return total
}

func (p *profile) close() {
	for _, sample := range []nvml.GpmSample{p.previous, p.current} {
		if sample != nil {
			_ = sample.Free() // There is nothing to be done about a failure.
		}
	}
}
