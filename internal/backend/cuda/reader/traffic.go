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
	// maxPCIeRate, in MiB/s, is several times what sixteen lanes of PCIe 6 carry.
	maxPCIeRate = 1 << 19
)

var pcieMetrics = [...]struct {
	sensor device.Sensor
	id     nvml.GpmMetricId
}{
	{device.PCIeTransmit, nvml.GPM_METRIC_PCIE_TX_PER_SEC},
	{device.PCIeReceive, nvml.GPM_METRIC_PCIE_RX_PER_SEC},
}

// traffic counts PCIe bytes, from GPM's average rate between one read and the
// next. NVML's own byte counters wrap at a width that it does not document.
type traffic struct {
	opened            bool
	previous, current nvml.GpmSample
	query             *nvml.GpmMetricsGetType

	since, sampledAt time.Time
	bytes            [len(pcieMetrics)]float64
}

// open reports whether the GPU has GPM, as Hopper and later do.
func (t *traffic) open(lib *library, d nvml.Device) bool {
	if t.opened || !lib.has("nvmlGpmQueryDeviceSupport", "nvmlGpmSampleAlloc", "nvmlGpmMetricsGet") {
		return t.opened
	}
	if support, ret := d.GpmQueryDeviceSupport(); ret != nvml.SUCCESS || support.IsSupportedDevice == 0 {
		return false
	}
	var ret nvml.Return
	if t.previous, ret = nvml.GpmSampleAlloc(); ret == nvml.SUCCESS {
		t.current, ret = nvml.GpmSampleAlloc()
	}
	t.opened, t.query = ret == nvml.SUCCESS, &nvml.GpmMetricsGetType{}
	return t.opened
}

func (t *traffic) call() call {
	return call{
		sensor: device.PCIeTransmit,
		symbol: "nvmlGpmSampleGet",
		read:   t.read,
		unless: func(*sheet) bool { return time.Since(t.sampledAt) < gpmRefresh },
	}
}

func (t *traffic) read(d nvml.Device, to *sheet) nvml.Return {
	if ret := d.GpmSampleGet(t.current); ret != nvml.SUCCESS {
		return ret
	}
	now, then := time.Now(), t.sampledAt
	t.previous, t.current, t.sampledAt = t.current, t.previous, now
	if then.IsZero() {
		t.since = now
		return nvml.SUCCESS
	}

	t.query.NumMetrics, t.query.Sample1, t.query.Sample2 = uint32(len(pcieMetrics)), t.current, t.previous
	for i, metric := range pcieMetrics {
		t.query.Metrics[i].MetricId = uint32(metric.id)
	}
	if ret := nvml.GpmMetricsGet(t.query); ret != nvml.SUCCESS {
		return ret
	}
	for i, metric := range pcieMetrics {
		switch rate := t.query.Metrics[i]; {
		case nvml.Return(rate.NvmlReturn) != nvml.SUCCESS:
		case rate.Value >= 0 && rate.Value <= maxPCIeRate:
			t.bytes[i] += math.Round(rate.Value * (1 << 20) * now.Sub(then).Seconds())
			to.putReading(device.Reading{Sensor: metric.sensor, Value: t.bytes[i], Since: t.since})
		default:
			to.put(metric.sensor, math.NaN())
		}
	}
	return nvml.SUCCESS
}
