package cpu

import (
	"context"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// limitsLifetime is how long a process's cgroup limits are trusted. They take a
// dozen files to read, and change only when a container is resized.
const limitsLifetime = 30 * time.Second

// followed is one process.
type followed struct {
	identity device.Identity

	limits   host.Limits
	limitsAt time.Time

	user, system float64
	timesAt      time.Time
}

// usage is a process's CPU time in seconds, and its memory in bytes.
type usage struct{ user, system, resident float64 }

func identify(ctx context.Context, root host.Root, pid int32) (device.Identity, bool) {
	// It may have been seen before it ran its program or entered its cgroup.
	p, ok := root.Describe(ctx, pid, device.Process{})
	return device.Identity{
		ID: fmt.Sprint("process-", pid), Kind: device.KindProcess, Backend: device.BackendCPU,
		Name: p.Name, PID: p.PID, Started: p.Started, Owner: p.Owner,
	}, ok
}

// read reports false for a process that has ended.
func (f *followed) read(ctx context.Context, root host.Root, host host.Limits) (health.Observation, bool) {
	p, now := &process.Process{Pid: int32(f.identity.PID)}, time.Now()
	readings := make(device.Readings, 0, 16)
	used, ok := readUsage(ctx, root, p, &readings)
	if !ok {
		return health.Observation{}, false
	}
	if now.Sub(f.limitsAt) >= limitsLifetime {
		f.limits, f.limitsAt = root.Limits(p.Pid), now
	}
	// Pages shared with another cgroup are resident here and charged there.
	readings.Add(device.MemoryUtilization, min(used.resident/min(f.limits.Memory, host.Memory), 1))
	readings.Add(device.MemoryUsed, used.resident)

	readings = append(readings,
		device.Reading{Sensor: device.CPUUserTime, Value: used.user, Since: f.identity.Started},
		device.Reading{Sensor: device.CPUSystemTime, Value: used.system, Since: f.identity.Started})
	if available := now.Sub(f.timesAt).Seconds() * min(f.limits.CPUs, host.CPUs); available >= minTicks {
		if !f.timesAt.IsZero() {
			addUtilization(&readings, (used.user-f.user)/available, (used.system-f.system)/available)
		}
		f.user, f.system, f.timesAt = used.user, used.system, now
	}
	return health.Observation{Identity: f.identity, Time: now, Readings: readings}, true
}

// readRuntime adds what only the collector can know of itself.
func readRuntime(to *device.Readings, started time.Time) {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	*to = append(*to, device.Reading{Sensor: device.GCCycles, Value: float64(samples[0].Value.Uint64()), Since: started})
	to.Add(device.Heap, float64(samples[1].Value.Uint64()))
}
