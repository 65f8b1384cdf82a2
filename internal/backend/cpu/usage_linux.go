package cpu

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"

	"github.com/shirou/gopsutil/v4/cpu"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// readUsage reports false for a process with no memory: a zombie or a kernel thread.
func readUsage(_ context.Context, root host.Root, pid int32, to *device.Readings) (u usage, ok bool) {
	stat, err := root.Stat(pid)
	if err != nil {
		return u, false
	}
	var page host.Page
	var pages [3]uint64
	if host.ParseNumbers(page.Read(root.Path("proc", strconv.Itoa(int(pid)), "statm")), pages[:]) < len(pages) || pages[0] == 0 {
		return u, false
	}
	pageSize := float64(os.Getpagesize())
	virtual, resident, shared := float64(pages[0])*pageSize, float64(pages[1])*pageSize, float64(pages[2])*pageSize
	to.Add(device.MemoryVirtual, virtual)
	to.Add(device.MemoryPrivate, resident-shared)
	to.Add(device.Threads, float64(stat.Threads))
	return usage{user: stat.User, system: stat.System, resident: resident}, true
}

// readMemory needs only the first lines of meminfo. gopsutil would parse all of it, at four times the cost.
func readMemory(_ context.Context, root host.Root) (memory, error) {
	var page host.Page
	text, err := page.ReadFile(root.Path("proc/meminfo"))
	if err != nil {
		return memory{}, err
	}
	var kibibytes [2]uint64
	for i, name := range []string{"MemTotal:", "MemAvailable:"} {
		_, rest, _ := bytes.Cut(text, []byte(name))
		if host.ParseNumbers(rest, kibibytes[i:i+1]) == 0 {
			return memory{}, fmt.Errorf("meminfo has no line %s", name)
		}
	}
	return memory{total: float64(kibibytes[0] << 10), available: float64(kibibytes[1] << 10)}, nil
}

func readCPUTimes(_ context.Context, root host.Root) (times cpu.TimesStat, ok bool) {
	var page host.Page
	text, ok := bytes.CutPrefix(page.Read(root.Path("proc/stat")), []byte("cpu "))
	var ticks [8]uint64
	if !ok || host.ParseNumbers(text, ticks[:]) < len(ticks) {
		return times, false
	}
	seconds := func(i int) float64 { return float64(ticks[i]) / host.TicksPerSecond }
	return cpu.TimesStat{
		User: seconds(0), Nice: seconds(1), System: seconds(2), Idle: seconds(3), Iowait: seconds(4), Irq: seconds(5), Softirq: seconds(6), Steal: seconds(7),
	}, true
}
