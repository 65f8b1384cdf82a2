//go:build linux && cgo

package reader

import (
	"cmp"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// minPCIeSampleInterval keeps the driver free for the reads when the collection interval is very short.
const minPCIeSampleInterval = 100 * time.Millisecond

var pcieCounters = [...]struct {
	sensor  device.Sensor
	counter nvml.PcieUtilCounter
}{
	{device.PCIeTransmit, nvml.PCIE_UTIL_TX_BYTES},
	{device.PCIeReceive, nvml.PCIE_UTIL_RX_BYTES},
}

// pcieSampler estimates the PCIe traffic of a GPU that has no GPM. The driver sleeps while it measures
// the rate, so a sample is taken on its own goroutine after a read, and the next read uses it.
type pcieSampler struct {
	supported bool
	// pending is not nil from the start of a sample until a read has taken its result.
	pending chan pcieSample
	// from is the start of the time that the next result stands for.
	from   time.Time
	totals trafficTotals
}

type pcieSample struct {
	// rates is in bytes per second, in the order of pcieCounters.
	rates [len(pcieCounters)]float64
	ret   nvml.Return
}

// start begins a sample, unless the previous one is still pending.
func (s *pcieSampler) start(d nvml.Device) {
	if !s.supported || s.pending != nil {
		return
	}
	result := make(chan pcieSample, 1)
	s.pending = result
	s.from = cmp.Or(s.from, time.Now())
	go func() { result <- samplePCIe(d) }()
}

func samplePCIe(d nvml.Device) (sample pcieSample) {
	for i, c := range pcieCounters {
		rate, ret := d.GetPcieThroughput(c.counter)
		if ret != nvml.SUCCESS {
			return pcieSample{ret: ret}
		}
		sample.rates[i] = kibibyte.convert(float64(rate))
	}
	return sample
}

// inDriver reports whether a call has not returned yet.
func (s *pcieSampler) inDriver() bool { return s.pending != nil && len(s.pending) == 0 }

// put adds the traffic since the previous result to the totals. It never waits, and puts nothing without a recent sample.
func (s *pcieSampler) put(to *readingSet, maxAge time.Duration) {
	from, elapsed := s.from, time.Since(s.from)
	if len(s.pending) == 0 || elapsed < minPCIeSampleInterval {
		return
	}
	sample := <-s.pending
	s.pending = nil
	s.from = from.Add(elapsed)
	if sample.ret != nvml.SUCCESS || elapsed > maxAge {
		if s.totals == nil && isUnsupported(sample.ret) {
			s.supported = false
		}
		return
	}
	for i, c := range pcieCounters {
		if rate := sample.rates[i]; math.IsNaN(rate) {
			to.put(c.sensor, rate)
		} else {
			to.putReading(s.totals.add(c.sensor, rate*elapsed.Seconds(), from))
		}
	}
}
