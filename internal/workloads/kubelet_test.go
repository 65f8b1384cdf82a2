package workloads

import (
	"testing"

	"github.com/stretchr/testify/assert"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestClaimsAreMatchedByEachDriversNames(t *testing.T) {
	gpus := []device.Identity{
		{ID: "GPU-a", Index: 0, Node: "nvidia2"},
		{ID: "0000:03:00.0", PCIAddress: "0000:03:00.0", Node: "card2"},
		{ID: "0000:4d:00.1", PCIAddress: "0000:4d:00.1", Node: "card1"},
	}
	for _, c := range []struct{ driver, name, want string }{
		{"gpu.nvidia.com", "gpu-2", "GPU-a"},
		{"gpu.nvidia.com", "gpu-0", ""},
		{"gpu.nvidia.com", "gpu-2-mig-1g10gb-19-0", ""},
		{"gpu.amd.com", "gpu-2-129", "0000:03:00.0"},
		{"gpu.intel.com", "0000-4d-00-1-0x56c0", "0000:4d:00.1"},
		{"gpu.example.com", "gpu-2", ""},
	} {
		claim := &podresources.DynamicResource{ClaimResources: []*podresources.ClaimResource{{DriverName: c.driver, DeviceName: c.name}}}
		all := indexByDevice([]*podresources.PodResources{{Namespace: "ml", Name: "trainer", Containers: []*podresources.ContainerResources{
			{Name: "main", DynamicResources: []*podresources.DynamicResource{claim, claim}},
		}}})
		for _, gpu := range gpus {
			var want []device.Allocation
			if gpu.ID == c.want {
				want = []device.Allocation{{Namespace: "ml", Pod: "trainer", Container: "main"}}
			}
			assert.Equal(t, want, all.of(&gpu), "%v on %s", c, gpu.ID)
		}
	}
}
