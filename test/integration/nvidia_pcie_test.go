//go:build linux

package integration

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const pcieTransmitted, pcieReceived = "hw.gpu.io{transmit}", "hw.gpu.io{receive}"

// withoutGPM makes every GPU one from before Hopper, which sends 100 MiB/s and receives 300 MiB/s.
var withoutGPM = []string{"* GpmQueryDeviceSupport 0", "* GetPcieThroughput/0 102400", "* GetPcieThroughput/1 307200"}

func hasPCIeTraffic(d telemetrytest.Device) bool { return d.Values[pcieReceived] > 0 }

func TestPCIeTrafficIsTheRateMultipliedByTheTime(t *testing.T) {
	for name, lines := range map[string][]string{"GPM": nil, "sampled": withoutGPM} {
		t.Run(name, func(t *testing.T) {
			_, r := startOneH100(t, lines...)
			const bytesPerSecond = 100 << 20
			// A report's timestamp can be late on a busy machine. The resulting error in the rate shrinks over time.
			d := r.Await(gpu0, func(d telemetrytest.Device) bool {
				rate := d.Values[pcieTransmitted] / d.Time.Sub(d.Starts[pcieTransmitted]).Seconds()
				return d.Values[pcieTransmitted] > bytesPerSecond && math.Abs(rate/bytesPerSecond-1) <= 0.25
			})
			assert.InEpsilon(t, 3*d.Values[pcieTransmitted], d.Values[pcieReceived], 1e-6)
		})
	}
}

func TestPCIeSampleThatHangsDelaysNoCollectionAndIsLeftOut(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(2), withoutGPM...))
	calls := driver.Trace()
	r := start(t, cudaOnly, "collection_interval: 150ms")
	r.Await(gpu0, hasPCIeTraffic)

	driver.Add("0 GetPcieThroughput !hang")
	r.Next(gpu0, 4)
	samples := func() int { return strings.Count(strings.Join(calls(), "\n"), "0 GetPcieThroughput") }
	before := samples()
	d := r.Next(gpu0, 3)
	assertAbsent(t, d, "hw.gpu.io")
	assert.Equal(t, "ok", d.State())
	assert.Equal(t, before, samples(), "calls must not pile up behind the one that hangs")
	r.Next(nvmltest.UUID(1), 1)
	r.Await(nvmltest.UUID(1), hasPCIeTraffic)

	driver.Remove("0 GetPcieThroughput !hang")
	r.Await(gpu0, hasPCIeTraffic)
	assert.Empty(t, r.Events(""))
}

func TestPCIeSampleThatCrashesOrBlocksAnotherGPUBlamesNoGPU(t *testing.T) {
	for name, fault := range map[string][]string{
		"crash": {"1 GetPcieThroughput !crash"},
		// GPU 0 waits for a lock that GPU 1's call holds.
		"block": {"1 GetPcieThroughput !lock"},
	} {
		t.Run(name, func(t *testing.T) {
			driver := nvmltest.New(t, append(nvmltest.H100s(2), withoutGPM...))
			r := start(t, cudaOnly, "collection_interval: 500ms", "timeout: 1s")
			r.Await(gpu0, hasPCIeTraffic)
			driver.Add(fault...)
			r.AwaitEvents("watchdog.recovery", 1)
			assertAbsent(t, r.Next(gpu0, 3), "hw.gpu.io")
			assert.Empty(t, r.Events("device.state"))
			assert.Len(t, r.Events("watchdog.fault"), 1, "the next probe must not sample")
		})
	}
}

func TestUnsupportedPCIeSampleIsTriedOnce(t *testing.T) {
	calls := nvmltest.New(t, append(nvmltest.H100s(1), "* GpmQueryDeviceSupport 0")).Trace()
	r := start(t, cudaOnly, "collection_interval: 150ms")
	assertAbsent(t, r.Next(gpu0, 5), "hw.gpu.io")
	assert.Equal(t, 1, strings.Count(strings.Join(calls(), "\n"), "GetPcieThroughput"))
}
