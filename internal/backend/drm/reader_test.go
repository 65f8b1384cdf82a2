package drm

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

type readings map[device.Sensor]float64

type testCard struct {
	*reader
	t *testing.T
	// rejected counts the readings that health would leave out.
	rejected int
}

func newTestCard(t *testing.T, driver string, files map[string]string) *testCard {
	settings := &backend.Settings{Interval: 10 * time.Second}
	return &testCard{t: t, reader: newReader(telemetrytest.Tree(t, t.TempDir(), files), drivers[driver], false, settings)}
}

// writeAndRead writes some files, reads the card, and returns the plausible readings.
func (c *testCard) writeAndRead(files map[string]string) readings {
	telemetrytest.Tree(c.t, c.dir, files)
	found := readings{}
	observation, err := c.read()
	require.NoError(c.t, err)
	for _, r := range observation.Readings {
		if !r.Sensor.Plausible(r.Value) {
			c.rejected++
			continue
		}
		assert.NotContains(c.t, found, r.Sensor)
		found[r.Sensor] = r.Value
	}
	return found
}

func TestFallbackFilesAndFilesMissingFromTheCaptures(t *testing.T) {
	const hwmon = "device/hwmon/hwmon7/"
	assert.Equal(t,
		readings{device.PowerDraw: 140, device.GraphicsClock: 19e6, device.MemoryClock: 1249e6, device.FanSpeed: 0.2},
		newTestCard(t, "amdgpu", nil).writeAndRead(map[string]string{
			hwmon + "name": "amdgpu", hwmon + "power1_average": "", hwmon + "power1_input": "140000000\n", hwmon + "power1_cap": "0\n", hwmon + "pwm1": "51\n",
			"device/pp_dpm_sclk": "S: 19Mhz *\n0: 500Mhz\n", "device/pp_dpm_mclk": "0: 96Mhz \n1: 1249Mhz *\n",
		}))
	assert.Equal(t,
		readings{device.Energy: 7, device.PowerLimit: 55},
		newTestCard(t, "xe", nil).writeAndRead(map[string]string{
			hwmon + "name": "xe", hwmon + "energy2_input": "7000000", hwmon + "power1_max": "0", hwmon + "power2_max": "55000000",
		}))
	assert.Equal(t,
		readings{device.Energy: 9},
		newTestCard(t, "i915", nil).writeAndRead(map[string]string{
			"device/hwmon/hwmon1/name": "i915_gt0", "device/hwmon/hwmon1/energy1_input": "1000000", hwmon + "name": "i915", hwmon + "energy1_input": "9000000",
		}))
}

func TestFilesAddedAfterTheCardAppearsAreFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCard(t, "i915", nil)
		assert.Empty(t, c.writeAndRead(nil))
		time.Sleep(time.Second)
		assert.Equal(t, readings{device.Temperature: 40}, c.writeAndRead(map[string]string{"device/hwmon/hwmon1/name": "i915", "device/hwmon/hwmon1/temp1_input": "40000"}))
	})
}

func TestAPUMemoryIsNotReportedFromVRAMAlone(t *testing.T) {
	c := newTestCard(t, "amdgpu", map[string]string{"device/mem_info_vram_used": "500", "device/mem_info_vram_total": "512"})
	c.integrated = true
	assert.Empty(t, c.writeAndRead(nil))
}

func TestEnergyNeverDecreasesOrJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCard(t, "i915", map[string]string{"device/hwmon/hwmon0/name": "i915"})
		readAfter := func(wait time.Duration, joules float64) readings {
			time.Sleep(wait)
			return c.writeAndRead(map[string]string{"device/hwmon/hwmon0/energy1_input": fmt.Sprintf("%.0f", joules*1e6)})
		}
		const energy, power, interval = device.Energy, device.PowerDraw, 10 * time.Second
		assert.Equal(t, readings{energy: 4000}, readAfter(0, 4000))
		assert.Equal(t, readings{energy: 4200, power: 20}, readAfter(interval, 4200))
		assert.Equal(t, readings{energy: 4205, power: 20}, readAfter(250*time.Millisecond, 4205), "an early read")
		assert.Equal(t, readings{energy: 4205}, readAfter(interval, 100), "the counter wrapped around")
		assert.Equal(t, readings{energy: 4505, power: 30}, readAfter(interval, 400))
		assert.Equal(t, readings{}, readAfter(interval, math.MaxUint64/1e6), "the marker for no value")
		assert.Equal(t, readings{energy: 4905, power: 20}, readAfter(interval, 800))
		assert.Equal(t, readings{energy: 4905}, readAfter(interval, 262944), "the counter jumped by the register's full range")
		assert.Equal(t, 3, c.rejected)

		c.writeAndRead(map[string]string{"device/power/runtime_status": "suspended"})
		telemetrytest.Tree(t, c.dir, map[string]string{"device/power/runtime_status": "active"})
		assert.Equal(t, readings{energy: 4905}, readAfter(time.Hour, 524288), "the card was suspended")
		assert.Equal(t, readings{energy: 5005, power: 10}, readAfter(interval, 524388))
	})
}

func TestUtilizationFromTheIdleCounter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newTestCard(t, "i915", nil)
		readAfter := func(milliseconds string) readings {
			time.Sleep(10 * time.Second)
			return c.writeAndRead(map[string]string{"gt/gt0/rc6_residency_ms": milliseconds})
		}
		assert.Empty(t, readAfter("0"))
		assert.Empty(t, readAfter("0"), "RC6 is off")
		assert.Empty(t, readAfter("1000"))
		assert.Equal(t, readings{device.ComputeUtilization: 0.25}, readAfter("8500"))
		assert.Equal(t, readings{device.ComputeUtilization: 1}, readAfter("8500"))
		assert.Equal(t, readings{device.ComputeUtilization: 0}, readAfter("18501"), "rounding")
		assert.Empty(t, readAfter("900000"), "the counter jumped")
		assert.Empty(t, readAfter("10"), "the counter wrapped around")
		assert.Equal(t, 2, c.rejected)
	})
}

// throttling returns the severities of power and thermal throttling, or nil if they are not reported.
func throttling(r readings) []float64 {
	if _, ok := r[device.PowerThrottling]; !ok {
		return nil
	}
	return []float64{r[device.PowerThrottling], r[device.ThermalThrottling]}
}

func TestIntelThrottling(t *testing.T) {
	for driver, files := range map[string][2]string{
		"i915": {"gt/gt0/throttle_reason_status", "gt/gt0/throttle_reason_"},
		"xe":   {"device/tile0/gt0/freq0/throttle/status", "device/tile0/gt0/freq0/throttle/reason_"},
	} {
		for reason, want := range map[string][]float64{"pl2": {1, 0}, "thermal": {0, 1}, "prochot": {0, 2}, "unknown_reason": nil} {
			got := newTestCard(t, driver, nil).writeAndRead(map[string]string{files[0]: "1\n", files[1] + "pl1": "0\n", files[1] + reason: "1\n"})
			assert.Equal(t, want, throttling(got), "%s %s", driver, reason)
			assert.Equal(t, reason == "prochot", got[device.HardwareSlowdown] == 1)
		}
	}
}

// gpuMetricsFile returns the content of a gpu_metrics file with the given 32-bit words at an offset.
// All other bits are set.
func gpuMetricsFile(v metricsVersion, size, offset int, words ...uint32) string {
	content := binary.LittleEndian.AppendUint16(nil, uint16(size))
	content = append(content, v.format, v.revision)
	for len(content) < size {
		word := uint32(math.MaxUint32)
		if i := (len(content) - offset) / 4; i >= 0 && i < len(words) {
			word = words[i]
		}
		content = binary.LittleEndian.AppendUint32(content, word)
	}
	return string(content)
}

func TestAMDThrottleMask(t *testing.T) {
	const hwmon = "device/hwmon/hwmon0/"
	for name, test := range map[string]struct {
		table, hotspot string
		want           []float64
	}{
		"none":                {gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 0, 0), "", []float64{0, 0}},
		"power":               {gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 1, 0), "", []float64{1, 0}},
		"current":             {gpuMetricsFile(metricsVersion{2, 2}, 128, 120, 1<<16, 0), "", []float64{1, 0}},
		"memory temperature":  {gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 0, 1<<2), "", []float64{0, 1}},
		"PROCHOT":             {gpuMetricsFile(metricsVersion{2, 4}, 168, 120, 0, 1<<15), "", []float64{0, 2}},
		"only CPU throttling": {gpuMetricsFile(metricsVersion{2, 3}, 152, 120, 1<<21, 1<<1|1<<14), "", []float64{0, 0}},
		"a cold hotspot":      {gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 0, 1<<4), "41000", []float64{0, 0}},
		"a hot hotspot":       {gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 0, 1<<4), "108000", []float64{0, 1}},
		"not filled in":       {table: gpuMetricsFile(metricsVersion{2, 2}, 128, 0)},
		"truncated":           {table: gpuMetricsFile(metricsVersion{1, 3}, 120, 112, 1, 0)[:116]},
		"unknown version":     {table: gpuMetricsFile(metricsVersion{2, 1}, 128, 120, 1, 0)},
	} {
		got := newTestCard(t, "amdgpu", nil).writeAndRead(map[string]string{
			"device/gpu_metrics": test.table, hwmon + "name": "amdgpu", hwmon + "temp2_input": test.hotspot, hwmon + "temp2_crit": "110000",
		})
		assert.Equal(t, test.want, throttling(got), name)
	}
}

func TestAMDThrottleCounters(t *testing.T) {
	for v, at := range map[metricsVersion]struct{ size, offset int }{{1, 6}: {1664, 36}, {1, 7}: {2208, 44}, {1, 8}: {3872, 44}} {
		c := newTestCard(t, "amdgpu", nil)
		readAfter := func(counters ...uint32) []float64 {
			return throttling(c.writeAndRead(map[string]string{"device/gpu_metrics": gpuMetricsFile(v, at.size, at.offset, counters...)}))
		}
		assert.Nil(t, readAfter(5, 900, 7, 0, 0))
		assert.Equal(t, []float64{1, 0}, readAfter(5, 950, 7, 0, 0))
		assert.Equal(t, []float64{0, 1}, readAfter(5, 950, 7, 0, 3))
		assert.Equal(t, []float64{0, 2}, readAfter(6, 950, 7, 0, 3))
		assert.Equal(t, []float64{0, 0}, readAfter(0, 0, 0, 0, 0), "a reset")
		assert.Nil(t, readAfter())
	}
	c := newTestCard(t, "amdgpu", nil)
	c.writeAndRead(map[string]string{"device/gpu_metrics": gpuMetricsFile(metricsVersion{3, 0}, 264, 228, 0, 0, 0, 0, 0, 0, 0)})
	got := c.writeAndRead(map[string]string{"device/gpu_metrics": gpuMetricsFile(metricsVersion{3, 0}, 264, 228, 0, 0, 0, 9, 9, 0, 0)})
	assert.Equal(t, []float64{1, 0}, throttling(got), "throttling of the CPU cores does not count")
}

func TestXGMILinks(t *testing.T) {
	const bothDown, bothUp, downAndUp, disabledAndUp, bothUnknown = 0, 0x1_0001, 0x1_0000, 0x1_ffff, 0x2_0002
	for _, revision := range []byte{7, 8} {
		c := newTestCard(t, "amdgpu", nil)
		readAfter := func(pairs ...uint32) readings {
			return c.writeAndRead(map[string]string{"device/gpu_metrics": gpuMetricsFile(metricsVersion{1, revision}, 2208, 264, pairs...)})
		}
		assert.Empty(t, readAfter(bothDown, bothDown, bothDown, bothDown), "a GPU that is used alone")
		assert.Equal(t, readings{device.XGMILinksUp: 7, device.XGMILinksDown: 0}, readAfter(disabledAndUp, bothUp, bothUp, bothUp))
		assert.Equal(t, readings{device.XGMILinksUp: 6, device.XGMILinksDown: 1}, readAfter(disabledAndUp, bothUp, bothUp, downAndUp))
		assert.Equal(t, readings{device.XGMILinksUp: 0, device.XGMILinksDown: 8}, readAfter(bothDown, bothDown, bothDown, bothDown))
		assert.Empty(t, readAfter(bothUnknown, bothUnknown, bothUnknown, bothUnknown))
	}
}

// attributesFile returns a gpu_metrics file of version 1.9, with one link of three down.
func attributesFile(powerLimitCounter uint64) string {
	const u8, u16, u32, u64 = 0, 2, 4, 6
	content := []byte{0, 0, 1, 9, 8, 0, 0, 0}
	add := func(id, valueType uint64, values ...uint64) {
		content = binary.LittleEndian.AppendUint64(content, 2<<24|valueType<<20|id<<10|uint64(len(values)))
		for _, value := range values {
			content = append(content, binary.LittleEndian.AppendUint64(nil, value)[:1<<(valueType/2)]...)
		}
	}
	add(0, u16, 43)
	add(900, u8, 1, 2, 3)
	add(10, u32, 0)
	add(11, u64, powerLimitCounter)
	add(12, u32, 4)
	add(13, u32, 0)
	add(14, u32, 0)
	add(32, u16, 0xffff, 1, 0, 1)
	binary.LittleEndian.PutUint16(content, uint16(len(content)))
	return string(content)
}

func TestMetricsMadeOfAttributes(t *testing.T) {
	c := newTestCard(t, "amdgpu", nil)
	readAfter := func(file string) readings { return c.writeAndRead(map[string]string{"device/gpu_metrics": file}) }
	assert.Equal(t, readings{device.XGMILinksUp: 2, device.XGMILinksDown: 1}, readAfter(attributesFile(1<<32)))
	assert.Equal(t, []float64{1, 0}, throttling(readAfter(attributesFile(2<<32))))
	whole := attributesFile(2 << 32)
	assert.Equal(t, []float64{0, 0}, throttling(readAfter(whole)))
	for length := range len(whole) {
		assert.NotContains(t, readAfter(whole[:length]), device.XGMILinksUp, "cut to %d bytes", length)
	}
}

func TestRASCounts(t *testing.T) {
	const umc, gfx, inaccessible = "device/ras/aca_umc", "device/ras/gfx_err_count", "Query currently inaccessible\n"
	counts := func(uncorrected, corrected uint64) string {
		return fmt.Sprintf("ue: %d\nce: %d\nde: 0\n", uncorrected, corrected)
	}
	sums := func(uncorrected, corrected float64) readings {
		return readings{device.UncorrectedErrors: uncorrected, device.CorrectedErrors: corrected, device.DeferredErrors: 0}
	}
	t.Run("deferred errors", func(t *testing.T) {
		c := newTestCard(t, "amdgpu", map[string]string{gfx: "ue: 0\nce: 1\n"})
		assert.NotContains(t, c.writeAndRead(nil), device.DeferredErrors)
		c = newTestCard(t, "amdgpu", map[string]string{gfx: "ue: 0\nce: 1\n", umc: "ue: 0\nce: 1\nde: 7\n"})
		assert.Equal(t, readings{device.UncorrectedErrors: 0, device.CorrectedErrors: 2, device.DeferredErrors: 7}, c.writeAndRead(nil))
	})
	t.Run("a block that is unreadable at first", func(t *testing.T) {
		c := newTestCard(t, "amdgpu", map[string]string{umc: inaccessible, gfx: counts(0, 1)})
		assert.Empty(t, c.writeAndRead(nil))
		assert.Equal(t, sums(2, 70001), c.writeAndRead(map[string]string{umc: counts(2, 70000)}))
		assert.Empty(t, c.writeAndRead(map[string]string{umc: inaccessible, gfx: inaccessible}))
	})
	t.Run("a block that becomes readable after the sums were reported", func(t *testing.T) {
		c := newTestCard(t, "amdgpu", map[string]string{umc: inaccessible, gfx: counts(0, 1)})
		for range maxIncompleteReads {
			assert.Empty(t, c.writeAndRead(nil))
		}
		assert.Equal(t, sums(0, 1), c.writeAndRead(nil))
		assert.Equal(t, sums(0, 1), c.writeAndRead(map[string]string{umc: counts(2, 5)}))
		assert.Equal(t, sums(1, 1), c.writeAndRead(map[string]string{umc: counts(3, 5)}))
	})
	t.Run("invalid counts", func(t *testing.T) {
		c := newTestCard(t, "amdgpu", nil)
		for _, invalid := range []uint64{1048560, 2 * 1048560, math.MaxUint64, 2 * 1048560} {
			assert.Equal(t, sums(0, 4), c.writeAndRead(map[string]string{umc: counts(invalid, 4)}))
		}
		assert.Equal(t, sums(1, 4), c.writeAndRead(map[string]string{umc: counts(2*1048560+1, 4)}))
		assert.Equal(t, 4, c.rejected)
	})
}

func TestModelNames(t *testing.T) {
	n := &modelNames{cache: map[model]string{}, root: host.Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{
		"usr/share/libdrm/amdgpu.ids": "# A list\n1.0.0\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT\n",
		"usr/share/misc/pci.ids": "1002  AMD\n\t163f  VanGogh\n\t744c  Navi 31 [Radeon RX 7900]\n\t\t1002 56a5  A board\n" +
			"10de  NVIDIA\n\t56a5  Another's\n8086  Intel\n# A comment\n\t56a5  DG2 [Arc A380]\n",
	}))}
	for want, card := range map[string]struct{ vendor, ids, revision, product string }{
		"AMD Instinct MI300X OAM": {"AMD", "1002:74A1", "0x00", "AMD Instinct MI300X OAM\n"},
		"AMD Board ?":             {"AMD", "1002:74A1", "0x00", "Board \xff\xff"},
		"AMD Radeon RX 7900 XT":   {"AMD", "1002:744C", "0xcc\n", "\n"},
		"AMD Radeon RX 7900":      {"AMD", "1002:744C", "0xce\n", ""},
		"AMD VanGogh":             {"AMD", "1002:163F", "", ""},
		"AMD GPU 1002:56a5":       {"AMD", "1002:56A5", "", ""},
		"Intel Arc A380":          {"Intel", "8086:56A5", "0x05", ""},
	} {
		dir := telemetrytest.Tree(t, t.TempDir(), map[string]string{"device/revision": card.revision, "device/product_name": card.product})
		assert.Equal(t, want, n.cardName(dir, card.vendor, card.ids))
	}
}

func TestIsIntegrated(t *testing.T) {
	const hwmon = "device/hwmon/hwmon0/"
	cardWithFiles := func(names ...string) string {
		files := map[string]string{hwmon + "name": "amdgpu"}
		for _, name := range names {
			files[hwmon+name] = "1"
		}
		return telemetrytest.Tree(t, t.TempDir(), files)
	}
	assert.True(t, drivers["i915"].isIntegrated(t.TempDir(), "0000:00:02.0"))
	assert.True(t, drivers["radeon"].isIntegrated(t.TempDir(), "0000:00:01.0"))
	assert.True(t, drivers["amdgpu"].isIntegrated(cardWithFiles("temp1_input"), "0000:c1:00.0"))
	assert.True(t, drivers["amdgpu"].isIntegrated(cardWithFiles("in1_input"), "0000:c1:00.0"))
	assert.False(t, drivers["amdgpu"].isIntegrated(cardWithFiles("temp1_input", "temp1_crit"), "0000:00:1e.0"), "a card in a virtual machine")
	assert.False(t, drivers["amdgpu"].isIntegrated(cardWithFiles("temp2_input"), "0000:c1:00.0"), "an Instinct")
	assert.False(t, drivers["xe"].isIntegrated(t.TempDir(), "0000:03:00.0"))
}
