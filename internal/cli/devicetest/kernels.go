package devicetest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const (
	// deviceBlockSize is larger than any GPU's cache.
	deviceBlockSize = 512 << 20
	quickBlocks     = 4
	// A test leaves a tenth of the memory to the driver, and on a device with its own memory at least driverMemory.
	usableShare, driverMemory = 0.9, 512 << 20
)

var computeTimes = [...]time.Duration{device.TestQuick: 200 * time.Millisecond, device.TestFull: 5 * time.Second}

// memoryPlan is the memory that a test allocates.
type memoryPlan struct {
	blockSize, blocks uint64
}

func (r *run) open(ctx context.Context, s *subject) (err error) {
	if s.probe, err = startProbe(visibleDevices(&s.Identity), r.progressOf(s)); err != nil {
		return err
	}
	targets, err := s.probe.list(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(targets, func(t opencl.Target) bool { return r.isTarget(&s.Identity, &t.Identity) })
	if i < 0 {
		return errors.New("OpenCL does not list it: install the vendor's OpenCL driver, and check with clinfo that this user may open the device")
	}
	s.memory = planMemory(&targets[i], r.Level, hostMemory()/uint64(len(r.subjects)))
	if s.memory.blocks == 0 {
		return errors.New("too little memory is available")
	}
	opening := &tester.Device{Handle: targets[i].Handle, BlockSize: s.memory.blockSize, NUMANode: r.numaNode(s)}
	_, err = s.probe.call(ctx, &tester.Request{Open: opening}, startTimeout)
	return err
}

// visibleDevices returns the variable that makes NVIDIA's driver open only this
// device. It replaces the caller's, and is the only way to choose a MIG instance.
func visibleDevices(d *device.Identity) []string {
	if strings.HasPrefix(d.ID, "GPU-") || strings.HasPrefix(d.ID, "MIG-") {
		return []string{"CUDA_VISIBLE_DEVICES=" + d.ID}
	}
	return nil
}

func (r *run) isTarget(known, target *device.Identity) bool {
	switch {
	case known.Parent != "":
		// The driver may give the instance's UUID, or its GPU's UUID or address.
		return target.Is(strings.Replace(known.ID, "MIG-", "GPU-", 1)) || inventory.SameDevice(&find(r.Host, &device.Identity{ID: known.Parent}).Identity, target)
	case known.Backend == device.BackendMetal:
		return inventory.MayBeSameDevice(known, target)
	default:
		return inventory.SameDevice(known, target)
	}
}

// hostMemory returns how much of the host's memory all tests together may take.
func hostMemory() uint64 {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return 0
	}
	root := host.Root("/")
	return uint64(min(float64(memory.Available), root.Limits(root.Self()).Memory) / 2)
}

func planMemory(target *opencl.Target, level device.TestLevel, hostShare uint64) memoryPlan {
	usable := uint64(usableShare * float64(target.Memory))
	blockSize := uint64(tester.MinBlockSize)
	if target.UsesHostMemory {
		usable = min(usable, hostShare)
	} else {
		usable = min(usable, max(target.Memory, driverMemory)-driverMemory)
		blockSize = max(blockSize, min(deviceBlockSize, target.LargestAllocation, usable)/blockSize*blockSize)
	}
	plan := memoryPlan{blockSize: blockSize, blocks: usable / blockSize}
	if level == device.TestQuick {
		plan.blocks = min(plan.blocks, quickBlocks)
	}
	return plan
}

func (r *run) numaNode(s *subject) int {
	node, err := strconv.Atoi(inventory.PCIDeviceAt(host.Root(r.RootPath), s.PCIAddress).Attribute("numa_node"))
	if err != nil {
		return -1
	}
	return node
}

func (r *run) verify(ctx context.Context, s *subject) error {
	plan := &tester.Plan{Blocks: int(s.memory.blocks), AllPatterns: r.Level == device.TestFull, ComputeFor: computeTimes[r.Level]}
	if _, err := s.probe.work(ctx, &tester.Request{Verify: plan}); err != nil {
		return err
	}
	s.TestedMemory = s.memory.blocks * s.memory.blockSize
	return nil
}

func (s *subject) closeProbe() {
	if s.probe != nil {
		s.probe.close()
	}
}
