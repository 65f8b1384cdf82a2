package health

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestFabric(t *testing.T) {
	// In a healthy mask each flag is 2, for false, and the configuration is 1, for correct.
	const healthy = 0x1aa
	completed := func(mask, summary float64) values {
		return values{device.FabricState: fabricCompleted, device.FabricStatus: 0, device.FabricHealthMask: mask, device.FabricHealthSummary: summary}
	}
	for name, c := range map[string]struct {
		readings                values
		atOnce, afterThreeReads string
	}{
		"healthy":                {completed(healthy, 1), "ok", "ok"},
		"no field is supported":  {completed(0, 1), "ok", "ok"},
		"newer fields are set":   {completed(0x5000|healthy, 1), "ok", "ok"},
		"no fabric, as an A100":  {values{device.Temperature: 40, device.NVLinksToSwitch: 12}, "ok", "ok"},
		"not started, no switch": {values{device.FabricState: fabricNotStarted}, "ok", "ok"},
		"not started":            {values{device.FabricState: fabricNotStarted, device.NVLinksToSwitch: 18}, "ok", "degraded fabric_not_ready"},
		"in progress":            {values{device.FabricState: fabricInProgress, device.FabricStatus: 999}, "ok", "degraded fabric_not_ready"},
		"registration failed":    {values{device.FabricState: fabricCompleted, device.FabricStatus: 999}, "failed fabric_unhealthy", "NVML error 999"},
		"route unhealthy":        {completed(0x19a, 2), "failed fabric_unhealthy", "a route is unhealthy"},
		"no partition":           {completed(0x4aa, 2), "failed fabric_unhealthy", "(no partition)"},
		"only the summary":       {completed(healthy, 2), "failed fabric_unhealthy", "no cause"},
		"degraded bandwidth":     {completed(0x1a9, 3), "degraded fabric_degraded", "bandwidth"},
		"route recovery":         {completed(0x1a6, 2), "ok", "degraded fabric_degraded"},
		"timeout recovery":       {completed(0x16a, 2), "ok", "degraded fabric_degraded"},
	} {
		gpu := newGPU()
		assert.Regexp(t, "^"+c.atOnce, verdictAfter(gpu, 1, constant(c.readings)), name)
		assert.Regexp(t, `(^|\W)`+regexp.QuoteMeta(c.afterThreeReads), verdictAfter(gpu, 2, constant(c.readings)), name)
		assert.Equal(t, "ok", verdictAfter(gpu, 1, constant(completed(healthy, 1))), name)
	}
}

func TestFabricThatIsNotReadyIsUnknownAfterABootAndFailedAfterFiveMinutes(t *testing.T) {
	inProgress := values{device.FabricState: fabricInProgress, device.Temperature: 40}
	gpu := newGPU()
	assert.Contains(t, verdictAfter(gpu, 30, constant(inProgress)), "degraded fabric_not_ready")
	assert.Contains(t, verdictAfter(gpu, 1, constant(inProgress)), "failed fabric_not_ready")

	gpu = newGPU()
	gpu.now = booted
	assert.Contains(t, verdictAfter(gpu, 28, constant(inProgress)), "unknown fabric_not_ready")
	s := gpu.read(inProgress)
	assert.Equal(t, device.StatusUnknown, s.Status)
	assert.Equal(t, device.ActionNone, s.Fault.Action)
	inProgress[device.RowRemapPending] = 1
	assert.Contains(t, verdictAfter(gpu, 1, constant(inProgress)), "degraded fabric_not_ready")
}
