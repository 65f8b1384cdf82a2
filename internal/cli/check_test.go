//go:build unix

package cli

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestCheck(t *testing.T) {
	r := newRig(t)
	f := r.serve(r.user)
	type gpus = []device.Snapshot
	var (
		braked   = judged(device.StateDegraded, 0.6, "Hardware power brake")
		failed   = judged(device.StateFailed, 0.3, "Reset\nrequired")
		worn     = judged(device.StatePredictedFailure, 0.8, "Row remap pending")
		busy     = judged(device.StateOK, 0.7, "Busy")
		roomy    = func(s *device.Snapshot) { s.Readings.Add(device.MemoryFree, 1<<30) }
		mixed    = gpus{gpu(0), gpu(1, braked), gpu(2, unseen), gpu(3)}
		cpu      = device.Snapshot{Identity: device.Identity{ID: "cpu", Kind: device.KindCPU, Backend: device.BackendCPU}, Fault: device.Fault{State: device.StateDegraded}}
		down     = client.Backend{Name: device.BackendDRM, Present: true, Detail: "no access"}
		paused   = client.Backend{Name: device.BackendCUDA, Present: true, Problem: device.ReasonPaused}
		starting = client.Backend{Name: device.BackendDRM, Starting: true}
	)
	for _, c := range []struct {
		devices gpus
		backend client.Backend
		flags   string
		status  int
		line    string
	}{
		{devices: gpus{gpu(0), gpu(1, busy), cpu}, line: "fit: 2 devices are ok"},
		{devices: gpus{cpu}, status: 2, line: "unknown: no GPU was found"},
		{devices: gpus{cpu}, flags: "--unknown-ok", line: "unknown: no GPU was found"},
		{devices: mixed, flags: "--unknown-ok", status: 1, line: "unfit: GPU-ab1-cd is degraded: Hardware power brake (and 1 more)"},
		{devices: mixed, flags: "--device ''", status: 1, line: "unfit: GPU-ab1-cd is degraded: Hardware power brake (and 1 more)"},
		{devices: mixed, flags: "--device 0,00000000:1D:00.0, --device gpu-AB0-CD --device GPU-ab3", line: "fit: 2 devices are ok"},
		{devices: mixed, flags: "--device 0,2", status: 2, line: "unknown: GPU-ab2-cd is unknown: Paused"},
		{devices: mixed, flags: "--device 0,7", status: 2, line: `unknown: there is no device "7"`},
		{devices: mixed, flags: "--device GPU-ab", status: 2, line: `unknown: 4 devices begin with "GPU-ab"`},
		{devices: gpus{gpu(0, old)}, status: 2, line: "unknown: GPU-ab0-cd was last read 1m0s ago"},
		{devices: gpus{gpu(0, old, failed)}, status: 1, line: "unfit: GPU-ab0-cd is failed: Reset?required"},

		{devices: gpus{gpu(0)}, backend: down, status: 2, line: "unknown: the drm backend is down: no access"},
		{devices: gpus{gpu(0, unseen)}, backend: paused, status: 2, line: "unknown: the cuda backend is down: paused (and 1 more)"},
		{devices: gpus{gpu(0)}, backend: down, flags: "--device 0", line: "fit: GPU-ab0-cd is ok"},
		{devices: gpus{gpu(0)}, backend: starting, flags: "--device all", status: 2, line: "unknown: the drm backend has not finished starting"},
		{devices: gpus{gpu(0)}, backend: client.Backend{Name: device.BackendKubelet, Present: true}, line: "fit: GPU-ab0-cd is ok"},
		{devices: gpus{gpu(0)}, backend: client.Backend{Name: device.BackendKernelLog, Present: true}, line: "fit: GPU-ab0-cd is ok"},

		{devices: gpus{gpu(0), gpu(1, worn)}, line: "fit: 2 devices can work, though GPU-ab1-cd is predicted_failure: Row remap pending"},
		{devices: gpus{gpu(0, worn)}, flags: "--strict", status: 1, line: "unfit: GPU-ab0-cd is predicted_failure: Row remap pending"},
		{devices: gpus{gpu(0)}, flags: "--min-score 0.94 --max-temperature 60", line: "fit: GPU-ab0-cd is ok"},
		{devices: gpus{gpu(0, busy)}, flags: "--min-score 0.8", status: 1, line: "unfit: GPU-ab0-cd scores 0.700, below 0.8: Busy"},
		{devices: gpus{gpu(0)}, flags: "--max-temperature 59", status: 1, line: "unfit: GPU-ab0-cd is at 60 C, above 59 C"},
		{devices: gpus{gpu(0, func(s *device.Snapshot) { s.Readings = nil })}, flags: "--max-temperature 90", status: 2, line: "unknown: GPU-ab0-cd gives no temperature"},
		{devices: gpus{gpu(0, func(s *device.Snapshot) { s.Status = device.StatusUnknown })}, flags: "--min-score 0.5", status: 2, line: "unknown: GPU-ab0-cd has no score"},

		{devices: gpus{gpu(0, braked), gpu(1, worn), gpu(2, busy), gpu(3, old)}, flags: "--best", line: "GPU-ab2-cd"},
		{devices: gpus{gpu(0, busy), gpu(1), gpu(2, roomy)}, backend: down, flags: "--best", line: "GPU-ab2-cd"},
		{devices: gpus{gpu(0, busy), gpu(1), gpu(2, roomy)}, flags: "--best --device 0,1", line: "GPU-ab1-cd"},
		{devices: gpus{gpu(0), gpu(1, instanceOf(0))}, flags: "--best", line: "MIG-1"},
		{devices: gpus{gpu(0, roomy), gpu(1, instanceOf(2)), gpu(2)}, flags: "--best --device 2", line: "MIG-1"},
	} {
		f.change(func() { f.host.Devices, f.host.Backends = c.devices, []client.Backend{c.backend} })
		assert.Equal(t, result{c.status, c.line + "\n", ""}, r.run("check "+c.flags))
	}

	f.change(func() { f.host.Devices = gpus{gpu(0, braked)} })
	assert.Equal(t, result{1, "", "unfit: GPU-ab0-cd is degraded: Hardware power brake\n"}, r.run("check --best"), "a reason is never taken for an id")
	f.change(func() { f.host.Devices = gpus{gpu(0), gpu(1, instanceOf(0), unseen)} })
	assert.Equal(t, result{2, "", "unknown: MIG-1 is unknown: Paused\n"}, r.run("check --best --device 0"), "a split GPU takes no work itself")
}

func TestCheckOfTargets(t *testing.T) {
	r := newRig(t)
	got := r.run("check --target a")
	assert.Equal(t, 2, got.status)
	assert.Contains(t, got.out, `unknown: only a collector knows of target "a", and no collector answers`)

	f, stall := r.serve(r.user), &watchdog.Fault{Kind: watchdog.FaultStall, Detail: "flat"}
	f.change(func() {
		f.targets = []watchdog.TargetStats{
			{ID: "idle", State: watchdog.StateIdle},
			{ID: "hung", State: watchdog.StateFaulted, Fault: stall},
			{ID: "stopped", State: watchdog.StateUnknown},
			{ID: "theirs", Scope: "60001", State: watchdog.StateActive},
			{ID: "theirs", Scope: "60002", State: watchdog.StateFailed, Fault: stall},
			{ID: "mine", Scope: "60002", State: watchdog.StateFailed},
			{ID: "mine", Scope: fmt.Sprint(os.Geteuid()), State: watchdog.StateStarting},
		}
	})
	for flags, want := range map[string]result{
		"idle --target mine":  {0, "fit: target idle is idle; target mine is starting\n", ""},
		"idle --target hung":  {1, "unfit: target hung is faulted: stall (flat)\n", ""},
		"idle --device all":   {2, "unknown: no GPU was found\n", ""},
		"stopped":             {2, "unknown: target stopped is stopped, or cannot be seen\n", ""},
		"idle --user 60001":   {2, "unknown: there is no target \"idle\"\n", ""},
		"theirs":              {2, "unknown: 2 users have a target \"theirs\": add --user\n", ""},
		"theirs --user 60002": {1, "unfit: target theirs is failed: stall (flat)\n", ""},
	} {
		assert.Equal(t, want, r.run("check --target "+flags))
	}
}
