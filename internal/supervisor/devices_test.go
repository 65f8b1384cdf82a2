package supervisor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
)

func TestDeviceProblem(t *testing.T) {
	latest := monitor.Collection{Snapshots: []device.Snapshot{
		{Identity: device.Identity{ID: "GPU-aa11", Backend: device.BackendCUDA, Index: 0}},
		{Identity: device.Identity{ID: "GPU-aa22", Backend: device.BackendCUDA, Index: 1}, Fault: device.Fault{State: device.StateFailed}},
		{Identity: device.Identity{ID: "cpu", Kind: device.KindCPU, Index: -1}},
	}}
	for selector, want := range map[inventory.Selector]string{
		"0":       "",
		"GPU-aa1": "",
		"1":       "device GPU-aa22 has failed",
		"all":     "device GPU-aa22 has failed",
		"7":       "device 7 was not found on this host",
		"cpu":     "device cpu was not found on this host",
		"GPU-aa":  `2 devices begin with "GPU-aa"`,
	} {
		assert.Equal(t, want, deviceProblem([]inventory.Selector{selector}, latest), selector)
	}
}

func TestARestartDoesNotWaitForAnAMDGPUThatIsSelectedByIndex(t *testing.T) {
	latest := monitor.Collection{Snapshots: []device.Snapshot{{Identity: device.Identity{ID: "0000:03:00.0", Backend: device.BackendDRM, Index: 0}}}}
	assert.Empty(t, deviceProblem([]inventory.Selector{"0"}, latest))
}
