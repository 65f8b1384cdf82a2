//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// quorum is in how many rounds a reading must agree.
type quorum int

const (
	// everyRound is for what is constant or only grows, and so cannot leave the bracket.
	everyRound quorum = iota
	// mostRounds is for what may swing out and back between two captures.
	mostRounds
	// anyRound is for what flips many times a second.
	anyRound
)

func (q quorum) met(agreed, rounds int) bool {
	return agreed >= [...]int{everyRound: rounds, mostRounds: rounds/2 + 1, anyRound: 1}[q]
}

// tolerance is how far a reading may lie outside the two values of nvidia-smi around it.
type tolerance struct {
	absolute, relative float64
	quorum             quorum
}

const mebibyte = 1 << 20

// tolerances is by metric. What is not listed must be exact in every round.
// docs/gpu-check.md gives the reasons.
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

// admits reports whether our value is close enough to the range between two of nvidia-smi's.
func (t tolerance) admits(ours, before, after float64) bool {
	// A percentage turned into a ratio is not exact.
	const rounding = 1e-9
	slack := t.absolute + t.relative*max(math.Abs(before), math.Abs(after)) + rounding
	return ours >= min(before, after)-slack && ours <= max(before, after)+slack
}

// excuse says why the receiver is right to lack a series that nvidia-smi has, or is empty.
func excuse(series string, ours report) string {
	var branch int
	_, _ = fmt.Sscanf(ours.info["hw.driver_version"], "%d", &branch) // An unknown driver is an old one to the receiver too.
	_, hasMargin := ours.values["device_health.temperature.margin"]
	renumbered := []string{"device_health.throttling.time{hardware_thermal}", "device_health.throttling.time{power_brake}"}
	switch metric := metricOf(series); {
	case metric == "hw.temperature.limit" && hasMargin:
		return "this GPU's limits are reported as margins"
	case slices.Contains(renumbered, series) && branch < 575:
		return "the field's number is not known before driver 575"
	case metric == smi.ProcessMemory && ours.values["device_health.processes.omitted{unidentified}"] > 0:
		return "the pid is of another namespace"
	default:
		return ""
	}
}
