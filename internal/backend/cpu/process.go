package cpu

import (
	"context"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// limitsCacheTime is how long a process's cgroup limits are cached. They take a
// dozen files to read, and change only when a container is resized.
const limitsCacheTime = 30 * time.Second

// trackedProcess holds the state of one process between reads.
type trackedProcess struct {
	identity device.Identity

	limits   host.Limits
	limitsAt time.Time

	user, system float64
	timesAt      time.Time
}

// usage is a process's CPU time in seconds, and its memory in bytes.
type usage struct{ user, system, resident float64 }

func identify(ctx context.Context, root host.Root, pid int32) (device.Identity, bool) {
	// Describe the process again each time: it may have been first seen before it ran its program or entered its cgroup.
	p, ok := root.Describe(ctx, pid, device.Process{})
	return device.Identity{
		ID: fmt.Sprint("process-", pid), Kind: device.KindProcess, Backend: device.BackendCPU,
		Name: p.Name, PID: p.PID, Started: p.Started, Owner: p.Owner,
	}, ok
}

// read reports false for a process that has ended.
func (t *trackedProcess) read(ctx context.Context, root host.Root, hostLimits host.Limits) (health.Observation, bool) {
	pid := int32(t.identity.PID)
	now := time.Now()
	readings := make(device.Readings, 0, 16)
	used, ok := readUsage(ctx, root, pid, &readings)
	if !ok {
		return health.Observation{}, false
	}
	if now.Sub(t.limitsAt) >= limitsCacheTime {
		t.limits = root.Limits(pid)
		t.limitsAt = now
	}
	// Resident memory can exceed the limit, because shared pages may be charged to another cgroup.
	readings.Add(device.MemoryUtilization, min(used.resident/min(t.limits.Memory, hostLimits.Memory), 1))
	readings.Add(device.MemoryUsed, used.resident)

	readings = append(readings,
		device.Reading{Sensor: device.CPUUserTime, Value: used.user, Since: t.identity.Started},
		device.Reading{Sensor: device.CPUSystemTime, Value: used.system, Since: t.identity.Started})
	available := now.Sub(t.timesAt).Seconds() * min(t.limits.CPUs, hostLimits.CPUs)
	if available >= minCPUSeconds {
		if !t.timesAt.IsZero() {
			addUtilization(&readings, (used.user-t.user)/available, (used.system-t.system)/available)
		}
		t.user = used.user
		t.system = used.system
		t.timesAt = now
	}
	return health.Observation{Identity: t.identity, Time: now, Readings: readings}, true
}

// readRuntime adds the Go runtime's readings, which are available only for the collector's own process.
func readRuntime(to *device.Readings, started time.Time) {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	*to = append(*to, device.Reading{Sensor: device.GCCycles, Value: float64(samples[0].Value.Uint64()), Since: started})
	to.Add(device.Heap, float64(samples[1].Value.Uint64()))
}
