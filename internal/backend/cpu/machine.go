package cpu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	pscpu "github.com/shirou/gopsutil/v4/cpu"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// minCPUSeconds is the least CPU time over which a utilization is computed. The kernel counts in
// hundredths of a second, so over less time the result would be mostly rounding error.
const minCPUSeconds = 0.095

// machine reads the host's processors and memory.
type machine struct {
	root     host.Root
	identity device.Identity
	cpus     int
	sensors  sensors
	previous *cpuTimes
}

// memory is in bytes.
type memory struct{ total, available float64 }

// cpuTimes holds the CPU time of all processors, in seconds. Steal time is counted only in total.
type cpuTimes struct{ user, system, total float64 }

func newMachine(ctx context.Context, root host.Root) *machine {
	m := &machine{
		root:     root,
		identity: device.Identity{ID: "cpu", Kind: device.KindCPU, Backend: device.BackendCPU},
		cpus:     runtime.NumCPU(),
		sensors:  findSensors(root),
	}
	if info, _ := pscpu.InfoWithContext(ctx); len(info) > 0 {
		m.identity.Name = info[0].ModelName
		m.identity.Vendor = info[0].VendorID
	}
	if count, _ := pscpu.CountsWithContext(ctx, true); count > 0 {
		m.cpus = count
	}
	return m
}

// read returns the host's readings, and its total CPUs and memory, which limit every process.
func (m *machine) read(ctx context.Context) (health.Observation, host.Limits) {
	observation := health.Observation{Identity: m.identity, Time: time.Now()}
	memory, err := readMemory(ctx, m.root)
	if err == nil && memory.total == 0 {
		err = errors.New("the total size is missing")
	}
	if _, reached := host.OwnLimit(err); reached {
		observation.Outage = backend.NotRead(err).Outage
		return observation, host.Limits{}
	}
	if err != nil {
		detail := fmt.Sprintf("the host's memory cannot be read (%v): check root_path", err)
		observation.Outage = health.Outage{Reason: device.ReasonAccessLost, Detail: detail}
		return observation, host.Limits{}
	}
	readings := make(device.Readings, 0, 16)
	// Memory that the kernel can reclaim counts as free, so a full page cache does not count as memory pressure.
	readings.Add(device.MemoryTotal, memory.total)
	readings.Add(device.MemoryUsed, memory.total-memory.available)
	readings.Add(device.MemoryFree, memory.available)
	m.readUtilization(ctx, &readings)
	m.sensors.read(&readings)
	observation.Readings = readings
	return observation, host.Limits{CPUs: float64(m.cpus), Memory: memory.total}
}

func (m *machine) readUtilization(ctx context.Context, to *device.Readings) {
	t, ok := readCPUTimes(ctx, m.root)
	if !ok {
		return
	}
	now := &cpuTimes{user: t.User + t.Nice, system: t.System + t.Irq + t.Softirq}
	now.total = now.user + now.system + t.Idle + t.Iowait + t.Steal

	before := m.previous
	if before != nil && now.total >= before.total && now.total-before.total < minCPUSeconds {
		return
	}
	m.previous = now
	// Taking a processor offline can decrease the totals.
	if before == nil || now.total < before.total || now.user < before.user || now.system < before.system {
		return
	}
	elapsed := now.total - before.total
	addUtilization(to, (now.user-before.user)/elapsed, (now.system-before.system)/elapsed)
}

func addUtilization(to *device.Readings, user, system float64) {
	to.Add(device.CPUUserUtilization, user)
	to.Add(device.CPUSystemUtilization, system)
	// user and system are exact, but their sum can exceed 1 by one clock tick, or during a burst above a CPU quota.
	to.Add(device.ComputeUtilization, min(user+system, 1))
}
