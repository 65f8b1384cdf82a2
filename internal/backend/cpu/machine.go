package cpu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	pscpu "github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// minTicks is the least CPU time, in seconds, that a utilization is taken over.
// The kernel counts in hundredths, and a few of them make a figure that is mostly rounding.
const minTicks = 0.095

type machine struct {
	identity device.Identity
	cpus     int
	sensors  sensors
	previous *cpuTimes
}

// cpuTimes sorts the time of all processors. Stolen time is in total alone.
type cpuTimes struct{ user, system, total float64 }

func newMachine(ctx context.Context, root host.Root) *machine {
	h := &machine{
		identity: device.Identity{ID: "cpu", Kind: device.KindCPU, Backend: device.BackendCPU},
		cpus:     runtime.NumCPU(),
		sensors:  findSensors(root),
	}
	if info, _ := pscpu.InfoWithContext(ctx); len(info) > 0 {
		h.identity.Name, h.identity.Vendor = info[0].ModelName, info[0].VendorID
	}
	if count, _ := pscpu.CountsWithContext(ctx, true); count > 0 {
		h.cpus = count
	}
	return h
}

// read also returns what the whole host can give a process.
func (h *machine) read(ctx context.Context) (health.Observation, host.Limits) {
	observation := health.Observation{Identity: h.identity, Time: time.Now()}
	memory, err := mem.VirtualMemoryWithContext(ctx)
	if err == nil && memory.Total == 0 {
		err = errors.New("there is no total")
	}
	if err != nil {
		detail := fmt.Sprintf("the host's memory cannot be read (%v): check root_path", err)
		observation.Outage = health.Outage{Reason: device.ReasonAccessLost, Detail: detail}
		return observation, host.Limits{}
	}
	readings := make(device.Readings, 0, 16)
	// What the kernel can reclaim counts as free, so a full page cache is no pressure.
	readings.Add(device.MemoryTotal, float64(memory.Total))
	readings.Add(device.MemoryUsed, float64(memory.Total-memory.Available))
	readings.Add(device.MemoryFree, float64(memory.Available))
	h.readUtilization(ctx, &readings)
	h.sensors.read(&readings)
	observation.Readings = readings
	return observation, host.Limits{CPUs: float64(h.cpus), Memory: float64(memory.Total)}
}

func (h *machine) readUtilization(ctx context.Context, to *device.Readings) {
	all, _ := pscpu.TimesWithContext(ctx, false)
	if len(all) == 0 {
		return
	}
	t := all[0]
	now := &cpuTimes{user: t.User + t.Nice, system: t.System + t.Irq + t.Softirq}
	now.total = now.user + now.system + t.Idle + t.Iowait + t.Steal

	before := h.previous
	if before != nil && now.total >= before.total && now.total-before.total < minTicks {
		return
	}
	h.previous = now
	// Taking a processor offline can turn the totals back.
	if before == nil || now.total < before.total || now.user < before.user || now.system < before.system {
		return
	}
	elapsed := now.total - before.total
	addUtilization(to, (now.user-before.user)/elapsed, (now.system-before.system)/elapsed)
}

func addUtilization(to *device.Readings, user, system float64) {
	to.Add(device.CPUUserUtilization, user)
	to.Add(device.CPUSystemUtilization, system)
	// The parts are exact, but can pass the whole by a tick, or by a burst over a quota.
	to.Add(device.ComputeUtilization, min(user+system, 1))
}
