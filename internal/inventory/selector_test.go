package inventory

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

var snapshots = []device.Snapshot{
	{Identity: device.Identity{ID: "GPU-aa11", Name: "NVIDIA A100", Index: 0, PCIAddress: "0000:1a:00.0"}},
	{Identity: device.Identity{ID: "GPU-aa22", Name: "NVIDIA GeForce RTX 4090", Index: 1, PCIAddress: "0000:1b:00.0"}},
	{Identity: device.Identity{ID: "0000:03:00.0", Backend: device.BackendDRM, Name: "Radeon 2 Pro", Index: 2, PCIAddress: "0000:03:00.0"}},
	{Identity: device.Identity{ID: "cpu", Kind: device.KindCPU, Backend: device.BackendCPU, Name: "AMD EPYC"}},
	{Identity: device.Identity{ID: "process-7", Kind: device.KindProcess, Backend: device.BackendCPU, Name: "a100"}},
}

func TestSelect(t *testing.T) {
	for selector, want := range map[Selector][]string{
		"gpu-AA11":         {"GPU-aa11"},
		"GPU-aa2":          {"GPU-aa22"},
		"1":                {"GPU-aa22"},
		"1A:00.0":          {"GPU-aa11"},
		"00000000:03:00.0": {"0000:03:00.0"},
		"ALL":              {"GPU-aa11", "GPU-aa22", "0000:03:00.0"},
		"a100":             {"GPU-aa11"},
		"4090":             {"GPU-aa22"},
		"nvidia":           {"GPU-aa11", "GPU-aa22"},
		"cpu":              {"cpu"},
		"AMD":              nil,
		"A10":              nil,
		"2":                nil,
		"":                 nil,
	} {
		selected, err := selector.Select(snapshots)
		require.NoError(t, err)
		var ids []string
		for _, s := range selected {
			ids = append(ids, s.ID)
		}
		assert.Equal(t, want, ids, "%q", selector)
	}
}

func TestAnIndexSelectsAnyVendorsGPUUnlessTheHostHasAnNVIDIAGPU(t *testing.T) {
	for _, taken := range []bool{false, true} {
		amd := snapshots[2]
		amd.IndexTaken = taken
		selected, err := Selector("2").Select([]device.Snapshot{amd, snapshots[3]})
		require.NoError(t, err)
		assert.Equal(t, !taken, len(selected) == 1)
		assert.Equal(t, taken, NewFilter(FilterConfig{Exclude: []Selector{"2"}}).Wants(&amd.Identity))
	}
	assert.False(t, Selector("0").Matches(&snapshots[3].Identity), "the CPU has no index")
}

func TestTheStartOfTwoUUIDsIsAmbiguous(t *testing.T) {
	_, err := Selector("GPU-aa").Select(snapshots)
	assert.EqualError(t, err, `2 devices begin with "GPU-aa"`)
}

func TestLabel(t *testing.T) {
	var labels []string
	for i := range snapshots {
		labels = append(labels, Label(&snapshots[i].Identity))
	}
	assert.Equal(t, []string{"GPU 0", "GPU 1", "GPU 2 (0000:03:00.0)", "CPU", "process-7"}, labels)
	assert.Equal(t, "GPU nvidia-missing-1", Label(&device.Identity{ID: "nvidia-missing-1", Index: -1}))
}
