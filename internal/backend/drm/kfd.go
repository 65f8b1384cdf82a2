package drm

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	kfdClass = "sys/class/kfd/kfd"
	// topologyLifetime is how long a card's ids are kept. They change when it is partitioned.
	topologyLifetime = time.Minute
)

// kfdReader reads the memory of ROCm processes on one card from AMD's compute driver, whose files every user may read.
type kfdReader struct {
	root    host.Root
	address string
	// gpuIDs holds the driver's id of each partition of the card.
	gpuIDs []string
	readAt time.Time
}

// memoryByPID has every ROCm process, even one that has no memory on this card.
func (k *kfdReader) memoryByPID() map[int]float64 {
	dir := k.root.Path(kfdClass, "proc")
	names, _ := listNames(dir, -1) // Only a host with AMD's compute driver has it.
	if len(names) == 0 {
		return nil
	}
	if time.Since(k.readAt) >= topologyLifetime {
		k.readTopology()
	}
	var page host.Page
	memory := make(map[int]float64, len(names))
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		for _, id := range k.gpuIDs {
			if bytes, ok := parseNumber(page.Read(filepath.Join(dir, name, "vram_"+id))); ok {
				memory[pid] += bytes
			}
		}
	}
	return memory
}

func (k *kfdReader) readTopology() {
	k.readAt = time.Now()
	k.gpuIDs = nil
	for _, node := range matchingPaths(k.root.Path(kfdClass, "topology/nodes"), "*") {
		properties := map[string]uint64{}
		for line := range strings.Lines(host.ReadText(node, "properties")) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			properties[key], _ = strconv.ParseUint(value, 10, 64)
		}
		// The location is the PCI bus, slot and function. A partition's number takes the place of the function.
		location := properties["location_id"]
		slot := fmt.Sprintf("%04x:%02x:%02x.", properties["domain"], location>>8&0xff, location>>3&0x1f)
		// A processor is a node too, with the id 0.
		if id := host.ReadText(node, "gpu_id"); id != "0" && strings.HasPrefix(k.address, slot) {
			k.gpuIDs = append(k.gpuIDs, id)
		}
	}
}
