package health

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestNVLinkErrors(t *testing.T) {
	rising := func(sensor device.Sensor, perRead float64) func(float64) values {
		return func(read float64) values { return values{sensor: 1e9 + read*perRead} }
	}
	for name, c := range map[string]struct {
		readings func(float64) values
		want     string
	}{
		"an old total":            {rising(device.NVLinkRecoveryErrors, 0), "^ok$"},
		"99 CRC errors a second":  {rising(device.NVLinkCRCErrors, 990), "^ok$"},
		"100 CRC errors a second": {rising(device.NVLinkCRCErrors, 1000), "100.0 NVLink CRC errors a second"},
		"replays keep rising":     {rising(device.NVLinkReplayErrors, 1), "degraded link_errors"},
		"symbol errors":           {rising(device.NVLinkSymbolErrors, 1), "degraded link_errors"},
		"one burst of replays":    {func(read float64) values { return values{device.NVLinkReplayErrors: 5000 * min(read, 2)} }, "^ok$"},
		"a low bit error rate":    {constant(values{device.NVLinkEffectiveBitErrorRate: 1e-12}), "^ok$"},
		"a high bit error rate":   {constant(values{device.NVLinkSymbolBitErrorRate: 2e-12}), "bit error rate of 2e-12"},
		"a recovery fails":        {func(read float64) values { return values{device.NVLinkFailedRecoveries: min(read, 1)} }, "failed to recover"},
		"an old failed recovery":  {constant(values{device.NVLinkFailedRecoveries: 1, device.NVLinksDown: 0}), "^ok$"},
		"and the link is down":    {constant(values{device.NVLinkFailedRecoveries: 1, device.NVLinksDown: 1}), "failed to recover"},
	} {
		assert.Regexp(t, c.want, verdictAfter(newGPU(), 4, c.readings), name)
	}
}

func TestLinkErrorsEndAfterTwoReadsWithoutThem(t *testing.T) {
	gpu := newGPU()
	var states []device.State
	for _, total := range []float64{0, 1, 2, 2, 3, 3, 3} {
		states = append(states, gpu.read(values{device.NVLinkRecoveryErrors: total}).Fault.State)
	}
	const ok, degraded = device.StateOK, device.StateDegraded
	assert.Equal(t, []device.State{ok, ok, ok, ok, degraded, degraded, ok}, states)
}
