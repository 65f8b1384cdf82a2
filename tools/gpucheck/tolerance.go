//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// quorum is the number of rounds in which a reading must agree.
type quorum int

const (
	// everyRound is for constants and counters, which are always between the values of the two captures.
	everyRound quorum = iota
	// mostRounds is for values that can rise and fall again between two captures.
	mostRounds
	// anyRound is for flags that change many times per second.
	anyRound
)

func (q quorum) met(agreed, rounds int) bool {
	return agreed >= [...]int{everyRound: rounds, mostRounds: rounds/2 + 1, anyRound: 1}[q]
}

// tolerance is how far a reading may be outside the range of the nvidia-smi values before and after it.
type tolerance struct {
	absolute, relative float64
	quorum             quorum
}

const mebibyte = 1 << 20

// tolerances is keyed by metric. A metric that is not listed must match exactly in every round. docs/gpu-check.md gives the
// reasons.
var tolerances = map[string]tolerance{
	"hw.temperature":                    {2, 0, mostRounds},
	"device_health.temperature.margin":  {2, 0, mostRounds},
	"hw.power":                          {3, 0.05, mostRounds},
	"device_health.power.limit":         {0.01, 0, everyRound},
	"hw.fan.speed_ratio":                {0.03, 0, mostRounds},
	"hw.gpu.utilization":                {0.05, 0, mostRounds},
	"device_health.gpu.memory.activity": {0.05, 0, mostRounds},
	"device_health.gpu.clock":           {0, 0.05, mostRounds},
	smi.MemoryLimit:                     {mebibyte, 0, everyRound},
	smi.MemoryUsage:                     {4 * mebibyte, 0, mostRounds},
	smi.ProcessMemory:                   {4 * mebibyte, 0, mostRounds},
	"device_health.gpu.memory.free":     {4 * mebibyte, 0, mostRounds},
	"device_health.gpu.memory.reserved": {mebibyte, 0, everyRound},
	"hw.gpu.memory.utilization":         {0.002, 0, mostRounds},
	"device_health.pcie.generation":     {0, 0, mostRounds},
	"device_health.pcie.width":          {0, 0, mostRounds},
	"device_health.throttling":          {0, 0, anyRound},
	"device_health.throttling.active":   {0, 0, anyRound},
	"device_health.throttling.time":     {0.001, 0, everyRound},
}

func metricOf(series string) string {
	metric, _, _ := strings.Cut(series, "{")
	return metric
}

// allows reports whether the collected value is close enough to the range of two nvidia-smi values.
func (t tolerance) allows(collected, before, after float64) bool {
	// Converting a percentage to a ratio is not exact.
	const rounding = 1e-9
	margin := t.absolute + t.relative*max(math.Abs(before), math.Abs(after)) + rounding
	return collected >= min(before, after)-margin && collected <= max(before, after)+margin
}

// knownGapReason returns why the receiver correctly omits a series that nvidia-smi has, or "" if it should not omit it.
func knownGapReason(series string, collected report) string {
	var branch int
	_, _ = fmt.Sscanf(collected.info["hw.driver_version"], "%d", &branch) // The receiver also treats an unknown driver as old.
	_, hasMargin := collected.values["device_health.temperature.margin"]
	renumbered := []string{"device_health.throttling.time{hardware_thermal}", "device_health.throttling.time{power_brake}"}
	metric := metricOf(series)
	switch {
	case metric == "hw.temperature.limit" && hasMargin:
		return "this GPU's limits are reported as margins"
	case slices.Contains(renumbered, series) && branch < 575:
		return "the field's number is not known before driver 575"
	case metric == smi.ProcessMemory && collected.values["device_health.processes.omitted{unidentified}"] > 0:
		return "the process is in another pid namespace"
	default:
		return ""
	}
}
