package monitor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestAGPUThatLeavesAnExcludedIndexIsWantedWithItsInstances(t *testing.T) {
	m := New(Settings{Filter: Filter{Exclude: []Pattern{"1"}}})
	gpu, instance := &device.Identity{ID: "GPU-a", Name: "H100", Index: 1}, &device.Identity{ID: "MIG-a", Parent: "GPU-a", Index: -1}
	assert.False(t, m.Wants(gpu))
	assert.False(t, m.Wants(instance))

	gpu.Index = 0
	assert.True(t, m.Wants(gpu))
	assert.True(t, m.Wants(instance))
}
