package device

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIdentityIsMatchesIDAddressAndIndex(t *testing.T) {
	gpu := Identity{ID: "GPU-6f1d", Backend: BackendCUDA, PCIAddress: "0000:1a:00.0", Index: 6, Node: "nvidia0"}
	for name, want := range map[string]bool{
		"GPU-6f1d": true, "gpu-6F1D": true, "0000:1A:00.0": true, "00000000:1A:00.0": true, "1a:00.0": true, "6": true,
		"0": false, "0001:1a:00.0": false, "GPU-6f1": false, "": false,
	} {
		assert.Equal(t, want, gpu.Is(name), name)
	}
	assert.False(t, (&Identity{ID: "cpu", Backend: BackendCPU}).Is("0"))
	assert.False(t, (&Identity{ID: "MIG-1", Index: -1}).Is("-1"))
}
