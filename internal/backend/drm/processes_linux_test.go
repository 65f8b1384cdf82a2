package drm

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// processHost is a host with two cards, whose processes a test changes.
type processHost struct {
	testing.TB
	root   string
	reader *processReader
}

func newProcessHost(tb testing.TB) *processHost {
	root := host.Root(tb.TempDir())
	settings := &backend.Settings{Root: root, Interval: 10 * time.Second, Timeout: 5 * time.Second, Processes: true}
	return &processHost{tb, string(root), &processReader{
		settings: settings, finder: New(Config{}, *settings).descriptors, address: address(0), kfd: kfdReader{root: root, address: address(0)},
	}}
}

func (h *processHost) link(pid, fd int, target string) {
	dir := filepath.Join(h.root, "proc", strconv.Itoa(pid), "fd")
	require.NoError(h, os.MkdirAll(dir, 0o750))
	require.NoError(h, os.Symlink(target, filepath.Join(dir, strconv.Itoa(fd))))
}

func (h *processHost) setInfo(pid, fd, card, id int, lines string) {
	telemetrytest.Tree(h, h.root, map[string]string{
		fmt.Sprintf("proc/%d/fdinfo/%d", pid, fd): fmt.Sprintf("pos:\t0\ndrm-client-id:\t%d\ndrm-pdev:\t%s\n%s", id, address(card), lines),
	})
}

func (h *processHost) open(pid, fd, card, id int, lines string) {
	h.link(pid, fd, fmt.Sprint("/dev/dri/renderD", 128+card))
	h.setInfo(pid, fd, card, id, lines)
}

// next returns the first card's processes at the next collection.
func (h *processHost) next(card ...device.Reading) (described []string) {
	time.Sleep(h.reader.settings.Interval)
	for _, p := range h.reader.read(card) {
		text := strconv.Itoa(p.PID)
		if memory, ok := p.Readings.Value(device.MemoryUsed); ok {
			text += fmt.Sprintf(" %gMiB", memory/(1<<20))
		}
		if utilization, ok := p.Readings.Value(device.ComputeUtilization); ok {
			text += fmt.Sprintf(" %.0f%%", 100*utilization)
		}
		described = append(described, text)
	}
	return described
}

func TestEachDriversUseByProcess(t *testing.T) {
	const (
		amdMemory  = "drm-total-vram:\t9 MiB\ndrm-resident-vram:\t2 MiB\ndrm-memory-vram:\t2048 KiB\ndrm-memory-gtt: \t1024 KiB\ndrm-memory-cpu: \t4096 KiB\n"
		i915Memory = "drm-resident-system0:\t7 MiB\ndrm-resident-local0:\t3 MiB\ndrm-engine-capacity-video:\t2\n"
		xeMemory   = "drm-resident-vram0:\t1048576\ndrm-resident-vram1:\t1 MiB\ndrm-engine-capacity-ccs:\t4\n"
	)
	for name, c := range map[string]struct {
		before, after, want string
		integrated          bool
	}{
		"amdgpu omits unused engines": {before: amdMemory, after: amdMemory + "drm-engine-gfx:\t2500000000 ns\ndrm-engine-dma:\t1000000000 ns\n", want: "7 2MiB 25%"},
		"an idle APU":                 {before: amdMemory, after: amdMemory, want: "7 3MiB 0%", integrated: true},
		"i915 with two video engines": {before: i915Memory, after: i915Memory + "drm-engine-video:\t8000000000 ns\ndrm-engine-video-enhance:\t1 ns\n", want: "7 3MiB 40%"},
		"i915 before Linux 6.8":       {before: "drm-engine-render:\t0 ns\n", after: "drm-engine-render:\t5000000000 ns\n", want: "7 50%"},
		"xe": {
			before: xeMemory + "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t5000\n",
			after:  xeMemory + "drm-cycles-ccs:\t3100\ndrm-total-cycles-ccs:\t6000\n", want: "7 2MiB 75%",
		},
		"a counter that falls": {before: "drm-engine-gfx:\t9000000000 ns\n", after: "drm-engine-gfx:\t5 ns\n", want: "7 0%"},
		"a counter that jumps": {before: "drm-engine-gfx:\t1 ns\n", after: "drm-engine-gfx:\t99000000000 ns\ndrm-memory-vram:\t-1 KiB\n", want: "7 100%"},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newProcessHost(t)
			h.reader.integrated = c.integrated
			h.open(7, 3, 0, 1, c.before)
			assert.NotContains(t, fmt.Sprint(h.next()), "%", name)
			h.setInfo(7, 3, 0, 1, c.after)
			assert.Equal(t, []string{c.want}, h.next(), name)
		})
	}
}

const oneMiB = "drm-memory-vram:\t1024 KiB\n"

func TestASharedClientIsCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newProcessHost(t)
		h.open(20, 3, 0, 1, oneMiB)
		h.open(20, 4, 0, 1, oneMiB)
		h.open(20, 5, 0, 2, oneMiB)
		h.open(100, 3, 0, 1, oneMiB)
		h.open(30, 3, 1, 3, oneMiB)
		h.open(40, 3, 0, 4, "drm-memory-vram:\t0 KiB\n")
		assert.Equal(t, []string{"20 2MiB"}, h.next())
		require.NoError(t, os.RemoveAll(h.root+"/proc/20"))
		assert.Equal(t, []string{"100 1MiB 0%"}, h.next())
	})
}

func TestROCmProcessesComeFromKFD(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newProcessHost(t)
		telemetrytest.Tree(t, filepath.Join(h.root, kfdClass), map[string]string{
			"topology/nodes/0/gpu_id": "0\n", "topology/nodes/0/properties": "location_id 0\ndomain 0\n",
			"topology/nodes/1/gpu_id": "51\n", "topology/nodes/1/properties": "location_id 256\ndomain 0\n",
			"topology/nodes/2/gpu_id": "52\n", "topology/nodes/2/properties": "location_id 257\ndomain 0\n",
			"topology/nodes/3/gpu_id": "53\n", "topology/nodes/3/properties": "location_id 256\ndomain 1\n",
			"proc/7/vram_51": "2097152\n", "proc/7/vram_52": "1048576\n", "proc/7/vram_53": "1048576\n",
			"proc/8/vram_51": "0\n", "proc/8/vram_53": "1048576\n",
		})
		h.open(7, 3, 0, 1, oneMiB)
		h.open(8, 3, 0, 2, "drm-memory-vram:\t12 KiB\n")
		h.next()
		assert.Equal(t, []string{"7 3MiB"}, h.next())
	})
}

func TestAnOldProcessesDescriptorsAreListedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newProcessHost(t)
		h.link(7, 0, "/dev/null")
		// They are listed after 0, 10, 20, 40 and 80 s.
		for range 9 {
			h.next()
		}
		h.open(7, 3, 0, 1, oneMiB)
		h.open(8, 3, 0, 2, oneMiB)
		for range 5 {
			assert.Len(t, h.next(), 1)
		}
		assert.Len(t, h.next(), 2)
	})
}

func TestAnIdleCardIsSearchedWhenItsMemoryUseChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newProcessHost(t)
		idle := device.Reading{Sensor: device.ComputeUtilization}
		h.next(idle)
		h.open(7, 3, 0, 1, oneMiB)
		assert.Empty(t, h.next(idle))
		assert.Equal(t, []string{"7 1MiB"}, h.next(idle, device.Reading{Sensor: device.MemoryUsed, Value: 1 << 20}))
	})
}

func TestABlockedProcessDoesNotBlockItsCard(t *testing.T) {
	h := newProcessHost(t)
	h.reader.settings.Interval = 0
	h.open(7, 3, 0, 1, oneMiB)
	require.Eventually(t, func() bool { return len(h.next()) == 1 && h.reader.pending == nil }, telemetrytest.Timeout, time.Millisecond)
	info := h.root + "/proc/7/fdinfo/3"
	require.NoError(t, os.Remove(info))
	require.NoError(t, syscall.Mkfifo(info, 0o600))
	assert.Equal(t, []string{"7"}, h.next())
	assert.Equal(t, []string{"7"}, h.next())
	require.NoError(t, os.WriteFile(info, nil, 0o600))
	assert.Empty(t, <-h.reader.pending)
}

// BenchmarkProcesses measures one collection of 8 processes on a busy card, among others that have 20 descriptors each.
func BenchmarkProcesses(b *testing.B) {
	for _, others := range []int{100, 1000} {
		b.Run(fmt.Sprint(others, "Others"), func(b *testing.B) {
			h := newProcessHost(b)
			for i := range others * 20 {
				h.link(100+i/20, i%20, "/dev/null")
			}
			for i := range 8 {
				h.open(10+i, 3, 0, i, oneMiB)
			}
			h.reader.finder.minInterval = 0
			h.reader.readNow(0)
			for _, p := range h.reader.finder.processes {
				p.nextListAt = time.Now().Add(time.Hour)
			}
			for b.Loop() {
				h.reader.readNow(0)
			}
		})
	}
}
