//go:build linux && cgo

package reader

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const (
	// gpmRefreshInterval is how often the driver updates the counters of GPM (GPU Performance Monitoring).
	gpmRefreshInterval = 100 * time.Millisecond
	// maxPlausibleRate, in MiB/s, is several times the bandwidth of all of a GPU's links together.
	maxPlausibleRate = 1 << 23
)

type gpmMetric struct {
	sensor device.Sensor
	id     nvml.GpmMetricId
}

// The activity metrics are percentages. The traffic metrics are in MiB/s, and are summed into byte counts.
// NVML's own PCIe counters are not used, because they wrap around at an undocumented width.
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

// gpmSampler reads GPM's averages between two reads, for a GPU or a MIG instance.
type gpmSampler struct {
	metrics           []gpmMetric
	previous, current nvml.GpmSample
	sampledAt         time.Time
	totals            trafficTotals
}

// hasGPM reports whether a GPU supports GPM. Hopper and later GPUs do.
func hasGPM(lib *library, d nvml.Device) bool {
	if !lib.has("nvmlGpmQueryDeviceSupport", "nvmlGpmSampleAlloc", "nvmlGpmSampleFree", "nvmlGpmMetricsGet") {
		return false
	}
	support, ret := d.GpmQueryDeviceSupport()
	// After a temporary error, assume support. The first sample then shows whether that was right.
	return support.IsSupportedDevice != 0 || (ret != nvml.SUCCESS && !isUnsupported(ret))
}

// call returns the call that takes a sample with takeSample, and compares it with the previous sample.
func (s *gpmSampler) call(symbol string, takeSample func(nvml.GpmSample) nvml.Return) call {
	return call{
		sensor: device.SMActivity,
		symbol: symbol,
		skipIf: func(*readingSet) bool { return time.Since(s.sampledAt) < gpmRefreshInterval },
		read: func(_ nvml.Device, to *readingSet) (ret nvml.Return) {
			if s.current == nil {
				sample, ret := nvml.GpmSampleAlloc()
				if ret != nvml.SUCCESS {
					return ret
				}
				s.current = sample
			}
			if ret := takeSample(s.current); ret != nvml.SUCCESS {
				return ret
			}
			previousAt := s.sampledAt
			s.previous, s.current = s.current, s.previous
			s.sampledAt = time.Now()
			if previousAt.IsZero() {
				return nvml.SUCCESS
			}
			return s.putAverages(previousAt, to)
		},
	}
}

// restart discards the previous sample, so that no average spans a GPU reset or a change of MIG mode.
func (s *gpmSampler) restart() { s.sampledAt = time.Time{} }

func (s *gpmSampler) putAverages(previousAt time.Time, to *readingSet) nvml.Return {
	// The samples have already been swapped, so current is the earlier sample.
	results, ret := queryGPM(s.current, s.previous, s.metrics)
	if ret != nvml.SUCCESS {
		return ret
	}
	for i, metric := range s.metrics {
		result := &results[i]
		switch {
		case result.ret != nvml.SUCCESS:
		case !metric.sensor.Cumulative():
			to.put(metric.sensor, percent.convert(result.value))
		case result.value >= 0 && result.value <= maxPlausibleRate:
			bytes := result.value * (1 << 20) * s.sampledAt.Sub(previousAt).Seconds()
			to.putReading(s.totals.add(metric.sensor, bytes, previousAt))
		default:
			to.put(metric.sensor, math.NaN())
		}
	}
	return nvml.SUCCESS
}

func (s *gpmSampler) close() {
	for _, sample := range []nvml.GpmSample{s.previous, s.current} {
		if sample != nil {
			_ = sample.Free() // A failure cannot be handled here.
		}
	}
}
