package metal

import (
	"fmt"
	"maps"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	m1ID        = "metal-apple-m1"
	radeon      = "AMDRadeonX6000_AMDNavi14GraphicsAccelerator"
	up          = "device_health.backend.up{metal}"
	utilization = "hw.gpu.utilization{general}"
	pressure    = "device_health.thermal_pressure"
	throttled   = "device_health.throttling{thermal}"
	restarts    = "hw.errors{restart,gpu}"
	score       = "device_health.score"
)

// withHost adds the host's readings, which every GPU of a [fakeMac] has.
func withHost(values map[string]float64) map[string]float64 {
	maps.Copy(values, map[string]float64{
		"device_health.gpu.shared_memory.limit": 16 << 30, "device_health.gpu.shared_memory.free": 2 << 30, pressure: 0, throttled: 0,
	})
	return values
}

func TestAppleSilicon(t *testing.T) {
	output, err := os.ReadFile("testdata/m1.plist")
	require.NoError(t, err)
	m := newFakeMac(t)
	m.setOutput("accelerators", string(output))
	p := m.start()
	d := p.Next(m1ID, 2)
	assert.Equal(t, withHost(map[string]float64{ // Unified memory has no limit and no utilization.
		utilization: 0.62, "device_health.gpu.activity{renderer}": 0.61, "device_health.gpu.activity{tiler}": 0.62, restarts: 0,
		"hw.gpu.memory.usage": 649658368, "device_health.gpu.shared_memory.usage": 649658368, "device_health.gpu.memory.allocated": 11101880320,
	}), sensorValues(d))
	assert.Subset(t, d.Values, map[string]float64{
		score: 0.969, "device_health.info{metal,325.34.1,Apple M1,Apple}": 1,
		"device_health.score.factor{thermal}": 1, "device_health.score.factor{driver}": 1, "device_health.score.factor{memory}": 0.9,
	})
	p.AwaitValue(telemetrytest.Host, up, 1)
	assert.Empty(t, m.commandPIDs("pci"))
	assert.Empty(t, p.problems())
}

func TestIntelMacWithTwoGPUs(t *testing.T) {
	intel := node{"Device Utilization %": 7, "inUseSysMemoryBytes": uint64(18446744073077932032), "inUseVidMemoryBytes": 0, "gartUsedBytes": 103919616}
	amd := node{
		"GPU Activity(%)": 40, "inUseVidMemoryBytes": 3 << 30, "vramFreeBytes": 1 << 29, "inUseSysMemoryBytes": 1 << 20, "recoveryCount": 0,
		"Temperature(C)": 91, "Total Power(W)": 20.5, "Core Clock(MHz)": 1300, "Memory Clock(MHz)": 1500, "Fan Speed(%)": 30, "Fan Speed(RPM)": 1200,
	}
	m := newFakeMac(t, accelerator("IntelAccelerator", 1, intel), accelerator(radeon, 2, amd))
	builtIn := pciDevice("0:2:0", "Intel UHD Graphics 630", 1)
	card := pciDevice("195:0:0", "AMD Radeon Pro 5500M", 2)
	builtIn[vramKey] = 1536
	card[vramKey] = 4096
	m.setNodes("pci", builtIn, node{"pcidebug": "0:1:0(1:195)", "IORegistryEntryChildren": []node{{"IORegistryEntryChildren": []node{card}}}})
	p := m.start()

	d := p.Next("0000:00:02.0", 4)
	assert.Equal(t, withHost(map[string]float64{
		utilization: 0.07, "hw.gpu.memory.usage": 103919616, "device_health.gpu.shared_memory.usage": 103919616,
	}), sensorValues(d))
	assert.Contains(t, d.Values, "device_health.info{metal,0000:00:02.0,Intel UHD Graphics 630,Intel}")
	d = p.Next("0000:c3:00.0", 1)
	assert.Equal(t, withHost(map[string]float64{
		utilization: 0.4, restarts: 0, "hw.temperature{core}": 91, "hw.power{gpu}": 20.5, "hw.fan.speed_ratio": 0.3, "hw.fan.speed": 1200,
		"device_health.gpu.clock{graphics}": 1.3e9, "device_health.gpu.clock{memory}": 1.5e9, "device_health.gpu.shared_memory.usage": 1 << 20,
		"hw.gpu.memory.usage": 3 << 30, "device_health.gpu.memory.free": 1 << 29, "hw.gpu.memory.limit": 4 << 30, "hw.gpu.memory.utilization": 0.75,
	}), sensorValues(d))
	assert.Equal(t, "ok", d.State(), "a Mac's state depends on thermal pressure, not on temperature")
	assert.Len(t, m.commandPIDs("pci"), 1)
}

func TestIdenticalCardsKeepTheirIDsWhenOneIsUnplugged(t *testing.T) {
	busy := func(entry uint64, percent int) node {
		return accelerator(radeon, entry, node{"Device Utilization %": percent})
	}
	m := newFakeMac(t, busy(1, 10), busy(2, 20))
	m.setNodes("pci", pciDevice("3:0:0", "Radeon", 1), pciDevice("4:0:0", "Radeon", 2))
	p := m.start()
	p.AwaitValue("0000:03:00.0", utilization, 0.1)

	m.setNodes("accelerators", busy(2, 30))
	gone := p.AwaitValue("0000:03:00.0", "device_health.verdict{none,driver_absent}", 1)
	assert.Equal(t, "unknown", gone.State())
	assert.Empty(t, sensorValues(gone))
	p.AwaitValue("0000:04:00.0", utilization, 0.3)

	m.setNodes("pci", pciDevice("3:0:0", "Radeon", 9), pciDevice("4:0:0", "Radeon", 2))
	m.setNodes("accelerators", busy(2, 30), busy(9, 50))
	p.AwaitValue("0000:03:00.0", utilization, 0.5)
	assert.Equal(t, []string{"0000:03:00.0", "0000:04:00.0"}, p.IDs())
}

func TestUnsupportedReadingsAreNotReported(t *testing.T) {
	unwanted := m1(node{})
	unwanted["model"] = "unwanted"
	m := newFakeMac(t,
		node{"IOClass": "AppleParavirtGPU"},
		accelerator("IntelAccelerator", 1, node{"Device Utilization % at cur p-state": 50, "Device Utilization %": "busy"}),
		accelerator("AMDOld", 2, node{"Temperature(C)": 0, "Total Power(W)": 0, "inUseVidMemoryBytes": 100, "vramFreeBytes": 300}),
		unwanted,
	)
	p := m.start()
	assert.Equal(t, withHost(map[string]float64{}), sensorValues(p.Next("metal-appleparavirtgpu", 1)))
	assert.Equal(t, withHost(map[string]float64{}), sensorValues(p.Next("metal-intelaccelerator", 1)))
	assert.Equal(t, withHost(map[string]float64{
		"hw.gpu.memory.usage": 100, "device_health.gpu.memory.free": 300, "hw.gpu.memory.limit": 400, "hw.gpu.memory.utilization": 0.25,
	}), sensorValues(p.Next("metal-amdold", 1)))
	assert.Len(t, p.IDs(), 3)

	m.write("pressure", "exit 1")
	d := p.Await("metal-appleparavirtgpu", func(d telemetrytest.Device) bool { return d.Status() == "unknown" })
	assert.NotContains(t, d.Values, score)
}

func TestImplausibleValuesAreLeftOutAndCounted(t *testing.T) {
	m := newFakeMac(t,
		m1(node{"Device Utilization %": math.MaxUint32, "Tiler Utilization %": 101, "In use system memory": uint64(math.MaxUint64), "recoveryCount": -1}),
		accelerator(radeon, 0, node{"Temperature(C)": 2112, "inUseVidMemoryBytes": -4096, "vramFreeBytes": 8192}),
	)
	m.setPressure(30)
	p := m.start()
	for id, rejected := range map[string]float64{m1ID: 5, "metal-amdradeonx6000-amdnavi14graphicsaccelerator": 3} {
		p.Next(id, 1)
		d := p.History(id)[0]
		assert.InDelta(t, rejected, d.Values["device_health.rejected_readings"], 0, id)
		for _, series := range []string{
			utilization, pressure, throttled, restarts, score, "device_health.gpu.activity{tiler}", "hw.temperature{core}",
			"hw.gpu.memory.usage", "hw.gpu.memory.limit", "device_health.gpu.shared_memory.usage",
		} {
			assert.NotContains(t, d.Values, series, id)
		}
	}
}

func TestThermalPressureSetsTheBaseOfTheScore(t *testing.T) {
	m := newFakeMac(t, m1(node{"Device Utilization %": 60}))
	p := m.start()
	// Each score is the base for the level, plus 0.05 x 0.4 for the utilization.
	for level, want := range []string{"0.97 0 healthy", "0.72 1 warning", "0.72 1 warning", "0.42 2 error", "0.42 2 error"} {
		m.setPressure(uint64(level))
		d := p.AwaitValue(m1ID, pressure, float64(level))
		assert.Equal(t, want, fmt.Sprint(d.Values[score], d.Values[throttled], " ", d.Status()))
		if level < 3 {
			assert.Equal(t, "ok", p.Next(m1ID, 3).State())
		}
	}
	assert.Equal(t, "inspect,overheating", p.AwaitState(m1ID, "degraded").Verdict())
	m.setPressure(0)
	p.AwaitState(m1ID, "ok")
}

func TestRestartsAreErrors(t *testing.T) {
	restarted := func(count int) node { return m1(node{"Device Utilization %": 100, "recoveryCount": count}) }
	m := newFakeMac(t, restarted(7))
	p := m.start()
	// Restarts from before the collector started do not count.
	for _, step := range []struct {
		count int
		score float64
	}{{7, 0.95}, {8, 0.85}, {9, 0.75}, {12, 0.65}} {
		m.setNodes("accelerators", restarted(step.count))
		assert.InDelta(t, step.score, p.AwaitValue(m1ID, restarts, float64(step.count)).Values[score], 0)
	}
	assert.Equal(t, "gpu_restart x1, gpu_restart x1, gpu_restart x3", p.errorEvents())
}

func TestUnprintableCharactersInNamesAreReplaced(t *testing.T) {
	m := newFakeMac(t)
	m.setOutput("accelerators", "<plist><array><dict><key>model</key><string>GPU\x1b[2J\xff\n1</string></dict></array></plist>")
	assert.Contains(t, m.start().Next("metal-gpu-2j-1", 1).Values, "device_health.info{metal,GPU?[2J\uFFFD?1}")
}

// BenchmarkMetal measures a read with the stand-in commands, for one GPU, a Mac Pro's eight, and ten times as many.
func BenchmarkMetal(b *testing.B) {
	for _, count := range []int{1, 8, 80} {
		b.Run(fmt.Sprint(count, "GPUs"), func(b *testing.B) {
			statistics := node{"Device Utilization %": 50, "inUseVidMemoryBytes": 1 << 30, "vramFreeBytes": 1 << 30}
			for i := range 60 {
				statistics[fmt.Sprint("unread statistic ", i)] = i
			}
			var accelerators, cards []node
			for entry := uint64(1); entry <= uint64(count); entry++ {
				accelerators = append(accelerators, accelerator(radeon, entry, statistics))
				cards = append(cards, pciDevice(fmt.Sprint(entry, ":0:0"), "Radeon", entry))
			}
			m := newFakeMac(b, accelerators...)
			m.setNodes("pci", cards...)
			reader := m.backend()
			b.ReportAllocs()
			for b.Loop() {
				devices, err := read(b, reader)
				require.NoError(b, err)
				require.Len(b, devices, count)
			}
		})
	}
}
