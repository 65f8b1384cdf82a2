//go:build linux

package integration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// nvmlCall is the NVML call that returns one number of nvidia-smi's output. The factor converts nvidia-smi's unit to NVML's.
type nvmlCall struct {
	call   string
	factor float64
}

// nvmlCalls maps each series that is a single NVML result to its calls, one for each of the series' rows in smi.Sources.
var nvmlCalls = map[string][]nvmlCall{
	"hw.temperature{core}":                                  {{"GetTemperature", 1}},
	"hw.temperature{memory}":                                {{"Field/82", 1}},
	"hw.temperature.limit{high.critical,core}":              {{"GetTemperatureThreshold/0", 1}},
	"hw.temperature.limit{high.degraded,core}":              {{"GetTemperatureThreshold/1", 1}},
	"hw.temperature.limit{max,memory}":                      {{"GetTemperatureThreshold/2", 1}},
	"hw.temperature.limit{max,core}":                        {{"GetTemperatureThreshold/3", 1}},
	"device_health.temperature.margin":                      {{"GetMarginTemperature", 1}},
	"device_health.temperature.margin.limit{high.critical}": {{"Field/193", 1}},
	"device_health.temperature.margin.limit{high.degraded}": {{"Field/194", 1}},
	"device_health.temperature.margin.limit{max}":           {{"Field/196", 1}},
	"hw.power{gpu}":                                         {{"GetPowerUsage", 1e3}, {"Field/185", 1e3}},
	"device_health.power.limit":                             {{"GetEnforcedPowerLimit", 1e3}, {"Field/190", 1e3}},
	"hw.fan.speed_ratio":                                    {{"GetFanSpeed", 1}},
	"hw.gpu.utilization{encoder}":                           {{"GetEncoderUtilization", 1}},
	"hw.gpu.utilization{decoder}":                           {{"GetDecoderUtilization", 1}},
	"device_health.gpu.clock{graphics}":                     {{"GetClockInfo/0", 1}},
	"device_health.gpu.clock{sm}":                           {{"GetClockInfo/1", 1}},
	"device_health.gpu.clock{memory}":                       {{"GetClockInfo/2", 1}},
	"device_health.pcie.generation":                         {{"GetCurrPcieLinkGeneration", 1}},
	"device_health.pcie.generation.limit":                   {{"GetMaxPcieLinkGeneration", 1}},
	"device_health.pcie.width":                              {{"GetCurrPcieLinkWidth", 1}},
	"device_health.pcie.width.limit":                        {{"GetMaxPcieLinkWidth", 1}},
	"device_health.pcie.replays":                            {{"Field/94", 1}},
	"device_health.throttling.time{power_cap}":              {{"Field/74", 1e3}},
	"device_health.throttling.time{sync_boost}":             {{"Field/76", 1e3}},
	"device_health.throttling.time{software_thermal}":       {{"Field/269", 1e3}},
	"device_health.throttling.time{hardware_thermal}":       {{"Field/270", 1e3}},
	"device_health.throttling.time{power_brake}":            {{"Field/271", 1e3}},
	"device_health.gpu.memory.remapped_rows{corrected}":     {{"Field/142", 1}},
	"device_health.gpu.memory.remapped_rows{uncorrected}":   {{"Field/143", 1}},
	"device_health.gpu.memory.repair{remap_pending}":        {{"Field/144", 1}},
	"device_health.gpu.memory.repair{remap_failed}":         {{"Field/145", 1}},
	"device_health.gpu.memory.retired_pages{corrected}":     {{"Field/29", 1}},
	"device_health.gpu.memory.retired_pages{uncorrected}":   {{"Field/30", 1}},
	"device_health.gpu.memory.repair{retirement_pending}":   {{"Field/31", 1}},
	"device_health.gpu.recovery_action":                     {{"Field/226", 1}, {"Field/230", 1}},
}

// oldFieldNumbers restores the field numbers that changed in driver 580.82.
var oldFieldNumbers = strings.NewReplacer("Field/269", "Field/251", "Field/270", "Field/252", "Field/271", "Field/253")

// gpuReplay is one GPU of nvidia-smi's output, as scenario lines for the stand-in NVML and as the expected series.
type gpuReplay struct {
	*smi.GPU
	lines []string
	want  map[string]float64
}

func newGPUReplay(gpu *smi.GPU) *gpuReplay {
	r := &gpuReplay{GPU: gpu, want: gpu.Readings()}
	r.addLine("GetUUID", gpu.UUID())
	r.addLine("GetName", gpu.Name())
	r.addLine("GetPciInfo", gpu.BusID)
	rows := map[string]int{}
	for _, source := range smi.Sources {
		if value, ok := gpu.Number(source.Paths); ok && nvmlCalls[source.Series] != nil {
			a := nvmlCalls[source.Series][rows[source.Series]]
			r.addLine(a.call, fmt.Sprintf("%.0f", value*a.factor))
		}
		rows[source.Series]++
	}
	if busy, ok := r.want[smi.Utilization]; ok {
		r.addLine("GetUtilizationRates", fmt.Sprintf("%.0f %.0f", 100*busy, 100*r.want["device_health.gpu.memory.activity"]))
	}
	for kind, field := range map[string]string{"corrected": "Field/3", "uncorrected": "Field/4"} {
		if total, ok := r.want["hw.errors{"+kind+",gpu}"]; ok {
			r.addLine(field, fmt.Sprintf("%.0f", total))
		}
	}
	r.addMemory()
	r.addThrottling()
	return r
}

func (r *gpuReplay) addLine(call, result string) { r.lines = append(r.lines, call+" "+result) }

func (r *gpuReplay) addMemory() {
	total := r.want[smi.MemoryLimit]
	used := r.want[smi.MemoryUsage]
	free := r.want["device_health.gpu.memory.free"]
	reserved := r.want["device_health.gpu.memory.reserved"]
	r.addLine("GetMemoryInfo", fmt.Sprintf("%.0f %.0f %.0f", total, used+reserved, free))
	if reserved > 0 {
		r.addLine("GetMemoryInfo_v2", fmt.Sprintf("%.0f %.0f %.0f %.0f", total, used, free, reserved))
	}
}

func (r *gpuReplay) addThrottling() {
	idle, ok := r.Number("clocks_event_reasons/clocks_event_reason_gpu_idle|clocks_throttle_reasons/clocks_throttle_reason_gpu_idle|Clocks Event Reasons/Idle")
	if !ok {
		return
	}
	mask := int(idle)
	for reason, bit := range map[string]int{
		"power_cap": 0x4, "hardware_slowdown": 0x8, "sync_boost": 0x10, "software_thermal": 0x20, "hardware_thermal": 0x40, "power_brake": 0x80,
	} {
		mask += bit * int(r.want[smi.Throttling(reason)])
	}
	r.addLine("GetCurrentClocksEventReasons", fmt.Sprintf("%x", mask))
}

func TestSMIOutputIsReproduced(t *testing.T) {
	forEachSMIFile(t, func(t *testing.T, file string) {
		_, log := readSMIFile(t, file)
		driver := cmp.Or(log.Driver, "390.0")
		gpus := log.GPUs
		scenario := append(nvmltest.GPUs(len(gpus)), "- GetDriverVersion "+driver, "* GetSerial !3")
		replays := make([]*gpuReplay, len(gpus))
		for index := range gpus {
			replays[index] = newGPUReplay(&gpus[index])
			for _, line := range replays[index].lines {
				if driver < "580" || strings.HasPrefix(driver, "580.65.") || strings.HasPrefix(driver, "580.76.") {
					line = oldFieldNumbers.Replace(line)
				}
				scenario = append(scenario, fmt.Sprint(index, " ", line))
			}
		}
		nvmltest.New(t, scenario)
		r := start(t, cudaOnly, smi.OptionalMetrics)
		r.Next(gpus[len(gpus)-1].UUID(), 4)
		r.stop()

		for index, replay := range replays {
			history := r.History(replay.UUID())
			d := history[len(history)-1]
			got := maps.Clone(d.Values)
			maps.DeleteFunc(got, func(series string, _ float64) bool { return smi.IsHealthSeries(series) })
			require.Greater(t, len(replay.want), 10, "too few readings were parsed")
			require.Equal(t, slices.Sorted(maps.Keys(replay.want)), slices.Sorted(maps.Keys(got)))
			assert.InDeltaMapValues(t, replay.want, got, 1e-9)
			assert.Contains(t, d.Values, fmt.Sprintf("device_health.info{cuda,%d,%s,0000%s,%s,%s,NVIDIA}",
				index, replay.PCIAddress(), strings.ToUpper(replay.PCIAddress()), driver, replay.Name()))

			verdict := ""
			if replay.want["device_health.throttling.active{power_brake}"] == 1 {
				verdict = "inspect,power_brake"
			}
			assert.Equal(t, verdict, d.Verdict())
			assert.Equal(t, strings.Contains(file, "power-brake"), d.State() == "degraded")
		}
	})
}
