package health

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// verdictAfter reads a GPU several times, and returns its state, reason and message.
func verdictAfter(gpu *testDevice, reads int, readings func(read float64) values) string {
	var s device.Snapshot
	for read := range reads {
		s = gpu.read(readings(float64(read)))
	}
	if s.Fault.Reason == device.ReasonNone {
		return "ok"
	}
	return fmt.Sprint(s.Fault.State, " ", s.Fault.Reason, ": ", s.Message)
}

func constant(v values) func(float64) values { return func(float64) values { return v } }

func TestMemoryFlags(t *testing.T) {
	for sensor, want := range map[device.Sensor]string{
		device.SRAMThresholdExceeded: "failed memory_worn", device.MemoryUnrepairable: "failed memory_worn",
		device.ChannelRepairPending: "predicted_failure memory_worn", device.TPCRepairPending: "predicted_failure memory_worn",
		device.UncorrectedErrors: "predicted_failure device_error",
	} {
		gpu := newGPU()
		assert.Contains(t, verdictAfter(gpu, 1, constant(values{sensor: 1})), want)
		assert.Equal(t, "ok", verdictAfter(gpu, 1, constant(values{sensor: 0})), sensor)
	}
}

func TestEarlierMemoryErrorsStayClearedOnceAnOperatorHasClearedThem(t *testing.T) {
	gpu := newGPU()
	gpu.read(values{device.UncorrectedErrors: 5})
	gpu.history.Clear()
	assert.Equal(t, "ok", verdictAfter(gpu, 2, constant(values{device.UncorrectedErrors: 5})))
}

func TestPowerFarAboveTheLimitIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		draw, limit float64
		kept        bool
	}{{593, 150, false}, {175, 150, true}, {900, 700, true}, {60, 15, true}, {600, 55, false}} {
		s := newGPU().read(values{device.PowerDraw: c.draw, device.PowerLimit: c.limit})
		_, kept := s.Readings.Value(device.PowerDraw)
		assert.Equal(t, c.kept, kept, "%v W of %v W", c.draw, c.limit)
		assert.Equal(t, c.kept, s.RejectedReadings == 0)
	}
}

func TestPCIeReplaysAreJudgedByTheLinksSpeed(t *testing.T) {
	// The limit is 30.7 a minute at generation 5, and 7.7 at generation 3.
	replays := func(generation, perRead float64) func(float64) values {
		return func(read float64) values {
			return values{device.PCIeGeneration: generation, device.PCIeWidth: 16, device.PCIeReplays: 1e6 + read*perRead}
		}
	}
	assert.Equal(t, "ok", verdictAfter(newGPU(), 9, replays(5, 5)))
	assert.Equal(t, "ok", verdictAfter(newGPU(), 3, replays(5, 6)))
	assert.Equal(t, "degraded link_errors: Link errors: 36 PCIe replays a minute", verdictAfter(newGPU(), 4, replays(5, 6)))
	assert.Contains(t, verdictAfter(newGPU(), 4, replays(3, 2)), "link_errors")
}
