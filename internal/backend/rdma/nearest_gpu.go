package rdma

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// findGPUPaths returns the directory of each NVIDIA and AMD GPU under sys/devices. Its path names the bridges above the GPU.
func findGPUPaths(root host.Root) []string {
	gpus := slices.Concat(inventory.CardsOf(root, "NVIDIA"), inventory.CardsOf(root, "AMD"))
	var paths []string
	for _, gpu := range gpus {
		if path, err := filepath.EvalSymlinks(string(gpu)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// nearestGPU returns the address of the GPU that shares the most bridges with a card, or "" if none is under the card's host bridge.
func nearestGPU(cardPath string, gpuPaths []string) string {
	for dir := filepath.Dir(cardPath); strings.Contains(filepath.Base(dir), ":"); dir = filepath.Dir(dir) {
		for _, gpu := range gpuPaths {
			if strings.HasPrefix(gpu, dir+string(filepath.Separator)) {
				return filepath.Base(gpu)
			}
		}
	}
	return ""
}
