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
	f := newFixture(t)
	collector := f.serve(f.userSocket)
	type gpus = []device.Snapshot
	var (
		degraded         = withVerdict(device.StateDegraded, 0.6, "Hardware power brake")
		failed           = withVerdict(device.StateFailed, 0.3, "Reset\nrequired")
		predictedFailure = withVerdict(device.StatePredictedFailure, 0.8, "Row remap pending")
		busy             = withVerdict(device.StateOK, 0.7, "Busy")
		withFreeMemory   = func(s *device.Snapshot) { s.Readings.Add(device.MemoryFree, 1<<30) }
		mixed            = gpus{gpu(0), gpu(1, degraded), gpu(2, paused), gpu(3)}
		cpu              = device.Snapshot{Identity: device.Identity{ID: "cpu", Kind: device.KindCPU, Backend: device.BackendCPU}, Fault: device.Fault{State: device.StateDegraded}}
		hot              = func(s *device.Snapshot) { s.Readings = device.Readings{{Sensor: device.HotspotTemperature, Value: 91}} }
		ofKind           = func(kind device.Kind, id string) func(*device.Snapshot) {
			return func(s *device.Snapshot) {
				s.Identity = device.Identity{ID: id, Kind: kind, Index: -1}
				s.Readings = nil
			}
		}
		because = func(reason device.Reason) func(*device.Snapshot) {
			return func(s *device.Snapshot) { s.Fault.Reason = reason }
		}
		nvswitch      = ofKind(device.KindSwitch, "0000:07:00.0")
		port          = ofKind(device.KindPort, "mlx5_0:1")
		downBackend   = client.Backend{Name: device.BackendDRM, Present: true, Detail: "no access"}
		pausedBackend = client.Backend{Name: device.BackendCUDA, Present: true, Problem: device.ReasonPaused}
		missing       = func(s *device.Snapshot) {
			s.Identity = device.Identity{ID: "nvidia-missing-1", Index: -1}
			s.Fault = device.Fault{State: device.StateFailed, Reason: device.ReasonVanished}
			s.Message = "Device missing"
		}
		driver = func(problem device.Reason, cards int, moduleLoaded bool) client.Backend {
			return client.Backend{Present: true, Problem: problem, Cards: cards, ModuleLoaded: moduleLoaded}
		}
		startingBackend = client.Backend{Name: device.BackendDRM, Starting: true}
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
		{devices: mixed, flags: "--unknown-ok", status: 1, line: "unfit: GPU 1 (GPU-ab1-cd) is degraded: Hardware power brake (and 1 more)"},
		{devices: mixed, flags: "--device ''", status: 1, line: "unfit: GPU 1 (GPU-ab1-cd) is degraded: Hardware power brake (and 1 more)"},
		{devices: mixed, flags: "--device 0,00000000:1D:00.0, --device gpu-AB0-CD --device GPU-ab3", line: "fit: 2 devices are ok"},
		{devices: mixed, flags: "--device 0,2", status: 2, line: "unknown: GPU 2 (GPU-ab2-cd) is unknown: Paused"},
		{devices: mixed, flags: "--device 0,7", status: 2, line: `unknown: there is no device "7"`},
		{devices: mixed, flags: "--device GPU-ab", status: 2, line: `unknown: 4 devices begin with "GPU-ab"`},
		{devices: gpus{gpu(0), gpu(1, degraded, func(s *device.Snapshot) { s.Name = "NVIDIA A100" })}, flags: "--device h100", line: "fit: GPU 0 (GPU-ab0-cd) is ok"},
		{devices: mixed, flags: "--device H10", status: 2, line: `unknown: there is no device "H10"`},
		{devices: gpus{gpu(0, func(s *device.Snapshot) { s.Index = -1 })}, line: "fit: GPU-ab0-cd is ok"},
		{devices: gpus{gpu(0, stale)}, status: 2, line: "unknown: GPU 0 (GPU-ab0-cd) was last read 1m0s ago"},
		{devices: gpus{gpu(0, stale, failed)}, status: 1, line: "unfit: GPU 0 (GPU-ab0-cd) is failed: Reset?required"},

		{devices: gpus{gpu(0), gpu(1, nvswitch), gpu(2, port)}, flags: "--max-temperature 90", line: "fit: 3 devices are ok"},
		{devices: gpus{gpu(0), gpu(1, port, degraded)}, status: 1, line: "unfit: port mlx5_0:1 is degraded: Hardware power brake"},
		{devices: gpus{gpu(0), gpu(1, port, degraded), gpu(2, nvswitch)}, flags: "--device all", line: "fit: GPU 0 (GPU-ab0-cd) is ok"},
		{devices: gpus{gpu(0), gpu(1, nvswitch, failed)}, flags: "--device 0", status: 1, line: "unfit: NVSwitch 0000:07:00.0 is failed: Reset?required"},
		{devices: gpus{gpu(0), gpu(1, failed, because(device.ReasonVanished))}, flags: "--device 0", status: 1, line: "unfit: GPU 1 (GPU-ab1-cd) is failed: Reset?required"},
		{devices: gpus{gpu(0), gpu(1, failed, because(device.ReasonFabricUnhealthy))}, flags: "--device 0", status: 1, line: "unfit: GPU 1 (GPU-ab1-cd) is failed: Reset?required"},
		{devices: gpus{gpu(0, port)}, status: 2, line: "unknown: no GPU was found"},
		{devices: gpus{gpu(0, port)}, backend: client.Backend{Name: device.BackendRDMA, Present: true, Up: true}, line: "fit: port mlx5_0:1 is ok"},
		{devices: gpus{gpu(0, hot)}, flags: "--max-temperature 90", status: 1, line: "unfit: GPU 0 (GPU-ab0-cd) is at 91 C, above the maximum of 90 C"},

		{devices: gpus{gpu(0), gpu(1, missing)}, flags: "--device 1", status: 1, line: "unfit: nvidia-missing-1 is failed: Device missing"},
		{devices: gpus{gpu(0), gpu(1, missing)}, flags: "--device GPU-ab1-cd,0000:1b:00.0 --unknown-ok", status: 1, line: "unfit: nvidia-missing-1 is failed: Device missing"},
		{backend: driver(device.ReasonDriverMismatch, 0, true), flags: "--device 0", status: 1, line: "unfit: GPU driver failed: driver_mismatch"},
		{backend: driver(device.ReasonDriverAbsent, 8, false), status: 1, line: "unfit: GPU driver failed: driver_absent"},
		{backend: driver(device.ReasonVanished, 8, true), status: 1, line: "unfit: GPU driver failed: vanished"},
		{backend: driver(device.ReasonDriverAbsent, 0, false), status: 2, line: "unknown: the cuda backend is down: driver_absent"},
		{backend: driver(device.ReasonDriverAbsent, 8, true), status: 2, line: "unknown: the cuda backend is down: driver_absent"},
		{backend: driver(device.ReasonAccessLost, 8, true), status: 2, line: "unknown: the cuda backend is down: access_lost"},

		{devices: gpus{gpu(0)}, backend: downBackend, status: 2, line: "unknown: the drm backend is down: no access"},
		{devices: gpus{gpu(0, paused)}, backend: pausedBackend, status: 2, line: "unknown: the cuda backend is down: paused (and 1 more)"},
		{devices: gpus{gpu(0)}, backend: downBackend, flags: "--device 0", line: "fit: GPU 0 (GPU-ab0-cd) is ok"},
		{devices: gpus{gpu(0)}, backend: startingBackend, flags: "--device all", status: 2, line: "unknown: the drm backend has not finished starting"},
		{devices: gpus{gpu(0)}, backend: client.Backend{Name: device.BackendKubelet, Present: true}, line: "fit: GPU 0 (GPU-ab0-cd) is ok"},
		{devices: gpus{gpu(0)}, backend: client.Backend{Name: device.BackendKernelLog, Present: true}, line: "fit: GPU 0 (GPU-ab0-cd) is ok"},

		{devices: gpus{gpu(0), gpu(1, predictedFailure)}, line: "fit: 2 devices can run work, but GPU 1 (GPU-ab1-cd) is predicted_failure: Row remap pending"},
		{devices: gpus{gpu(0, predictedFailure)}, flags: "--strict", status: 1, line: "unfit: GPU 0 (GPU-ab0-cd) is predicted_failure: Row remap pending"},
		{devices: gpus{gpu(0)}, flags: "--min-score 0.94 --max-temperature 60", line: "fit: GPU 0 (GPU-ab0-cd) is ok"},
		{devices: gpus{gpu(0, busy)}, flags: "--min-score 0.8", status: 1, line: "unfit: GPU 0 (GPU-ab0-cd) has a score of 0.700, below the minimum of 0.8: Busy"},
		{devices: gpus{gpu(0)}, flags: "--max-temperature 59", status: 1, line: "unfit: GPU 0 (GPU-ab0-cd) is at 60 C, above the maximum of 59 C"},
		{devices: gpus{gpu(0, func(s *device.Snapshot) { s.Readings = nil })}, flags: "--max-temperature 90", status: 2, line: "unknown: GPU 0 (GPU-ab0-cd) has no temperature reading"},
		{devices: gpus{gpu(0, func(s *device.Snapshot) { s.Status = device.StatusUnknown })}, flags: "--min-score 0.5", status: 2, line: "unknown: GPU 0 (GPU-ab0-cd) has no score"},

		{devices: gpus{gpu(0, degraded), gpu(1, predictedFailure), gpu(2, busy), gpu(3, stale)}, flags: "--best", line: "GPU-ab2-cd"},
		{devices: gpus{gpu(0, busy), gpu(1), gpu(2, withFreeMemory)}, backend: downBackend, flags: "--best", line: "GPU-ab2-cd"},
		{devices: gpus{gpu(0, busy), gpu(1), gpu(2, withFreeMemory)}, flags: "--best --device 0,1", line: "GPU-ab1-cd"},
		{devices: gpus{gpu(0), gpu(1, instanceOf(0))}, flags: "--best", line: "MIG-1"},
		{devices: gpus{gpu(0, withFreeMemory), gpu(1, instanceOf(2)), gpu(2)}, flags: "--best --device 2", line: "MIG-1"},
	} {
		collector.update(func() {
			collector.host.Devices = c.devices
			collector.host.Backends = []client.Backend{c.backend}
		})
		assert.Equal(t, result{c.status, c.line + "\n", ""}, f.run("check "+c.flags))
	}

	collector.update(func() { collector.host.Devices = gpus{gpu(0, degraded)} })
	assert.Equal(t, result{1, "", "unfit: GPU 0 (GPU-ab0-cd) is degraded: Hardware power brake\n"}, f.run("check --best"), "only an id is ever printed on standard output")
	collector.update(func() { collector.host.Devices = gpus{gpu(0), gpu(1, instanceOf(0), paused)} })
	assert.Equal(t, result{2, "", "unknown: MIG-1 is unknown: Paused\n"}, f.run("check --best --device 0"), "a GPU with MIG instances cannot run work itself")
}

func TestCheckTargets(t *testing.T) {
	f := newFixture(t)
	got := f.run("check --target a")
	assert.Equal(t, 2, got.status)
	assert.Contains(t, got.out, `unknown: checking target "a" needs a collector, but no collector answers`)

	collector := f.serve(f.userSocket)
	stall := &watchdog.Fault{Kind: watchdog.FaultStall, Detail: "flat"}
	collector.update(func() {
		collector.targets = []watchdog.TargetStats{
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
		"stopped":             {2, "unknown: target stopped is stopped, or its status cannot be read\n", ""},
		"idle --user 60001":   {2, "unknown: there is no target \"idle\"\n", ""},
		"theirs":              {2, "unknown: 2 users have a target named \"theirs\": add --user\n", ""},
		"theirs --user 60002": {1, "unfit: target theirs is failed: stall (flat)\n", ""},
	} {
		assert.Equal(t, want, f.run("check --target "+flags))
	}
}
