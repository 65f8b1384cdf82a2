package devicetest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl"
)

func TestPlanMemory(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	large := opencl.Target{Memory: 80 * gib, LargestAllocation: 20 * gib}
	for name, c := range map[string]struct {
		target opencl.Target
		level  device.TestLevel
		want   memoryPlan
	}{
		"quick":                   {large, device.TestQuick, memoryPlan{512 * mib, 4}},
		"full":                    {large, device.TestFull, memoryPlan{512 * mib, 144}},
		"small":                   {opencl.Target{Memory: gib, LargestAllocation: 250 * mib}, device.TestFull, memoryPlan{240 * mib, 2}},
		"reports no memory":       {opencl.Target{}, device.TestFull, memoryPlan{16 * mib, 0}},
		"takes the host's memory": {opencl.Target{Memory: 80 * gib, UsesHostMemory: true}, device.TestFull, memoryPlan{16 * mib, 64}},
	} {
		assert.Equal(t, c.want, planMemory(&c.target, c.level, gib), name)
	}
}
