package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestAGPUThatLeavesAnExcludedIndexIsWantedWithItsInstances(t *testing.T) {
	filter := NewFilter(FilterConfig{Exclude: []Selector{"1"}})
	gpu, instance := &device.Identity{ID: "GPU-a", Name: "H100", Index: 1}, &device.Identity{ID: "MIG-a", Parent: "GPU-a", Index: -1}
	assert.False(t, filter.Wants(gpu))
	assert.False(t, filter.Wants(instance))

	gpu.Index = 0
	assert.True(t, filter.Wants(gpu))
	assert.True(t, filter.Wants(instance))
}
