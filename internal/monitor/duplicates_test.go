package monitor

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

const sharedAddress = "0000:1a:00.0"

// newMixedMonitor has a native and a generic backend, and stores its state in a map.
func newMixedMonitor(stored map[string]state.Device) *Monitor {
	record := func(change state.DeviceChange) {
		if change.Forget {
			delete(stored, change.ID)
		} else if change.State != nil {
			stored[change.ID] = *change.State
		}
	}
	generic := instance(device.BackendOpenCL, nil)
	generic.Priority = backend.PriorityGeneric
	generic.ExtraSensors = []device.Sensor{device.OpenCLCompiler}
	return newMonitor(record, maps.Clone(stored), instance(device.BackendCUDA, nil), generic)
}

func (m *Monitor) reportGPU(name device.Backend, id string) {
	readings := device.Readings{{Sensor: device.MemoryTotal, Value: 1 << 30}}
	if name == device.BackendOpenCL {
		readings.Add(device.OpenCLCompiler, 1)
	}
	m.Report(runner.Report{Backend: name, Presence: runner.Up, Complete: true, Devices: []health.Observation{{
		Identity: device.Identity{ID: id, Backend: name, Name: "H100", PCIAddress: sharedAddress}, Time: time.Now(), Readings: readings,
	}}})
}

// failUnderOpenCL makes the GPU fail while only OpenCL reports it.
func failUnderOpenCL(stored map[string]state.Device, id string) *Monitor {
	m := newMixedMonitor(stored)
	m.Report(runner.Report{Backend: device.BackendCUDA, Presence: runner.Down, Problem: health.Outage{Reason: device.ReasonDriverAbsent}})
	m.reportGPU(device.BackendOpenCL, id)
	m.RecordKernelError(&kernellog.Error{CountedError: health.CountedError{Error: device.Error{DeviceID: sharedAddress, Code: "119"}, Count: 1}})
	return m
}

func assertOneFailedGPU(t *testing.T, snapshots []device.Snapshot) {
	t.Helper()
	require.Len(t, snapshots, 1)
	assert.Equal(t, device.BackendCUDA, snapshots[0].Backend)
	assert.Equal(t, "119", snapshots[0].Fault.Code)
}

func TestALateBackendTakesOverFromOpenCLWithTheVerdict(t *testing.T) {
	for _, id := range []string{"GPU-1", sharedAddress} {
		stored := map[string]state.Device{}
		m := failUnderOpenCL(stored, id)
		m.reportGPU(device.BackendCUDA, "GPU-1")
		assertOneFailedGPU(t, m.Take().Snapshots)
		m.reportGPU(device.BackendOpenCL, id)
		assertOneFailedGPU(t, m.Latest().Snapshots)
		assert.Len(t, stored, 1)
		assert.Equal(t, device.BackendCUDA, stored["GPU-1"].Identity.Backend)
	}
}

func TestAGPUThatFailedUnderOpenCLIsGivenOnceAfterARestart(t *testing.T) {
	stored := map[string]state.Device{}
	failUnderOpenCL(stored, "GPU-1")
	m := newMixedMonitor(stored)
	m.reportGPU(device.BackendCUDA, "GPU-1")
	m.reportGPU(device.BackendOpenCL, "GPU-1")
	assertOneFailedGPU(t, m.Take().Snapshots)
}

func TestExtraReadingsAreKeptWhileTheGenericBackendHasNoNewOnes(t *testing.T) {
	m := newMixedMonitor(map[string]state.Device{})
	m.reportGPU(device.BackendCUDA, "GPU-1")
	m.reportGPU(device.BackendOpenCL, "GPU-1")
	m.Report(runner.Report{Backend: device.BackendOpenCL, Presence: runner.Up, Devices: []health.Observation{{Identity: device.Identity{ID: "GPU-1"}}}})
	m.reportGPU(device.BackendCUDA, "GPU-1")
	snapshots := m.Latest().Snapshots
	require.Len(t, snapshots, 1)
	assert.Equal(t, device.Readings{{Sensor: device.MemoryTotal, Value: 1 << 30}, {Sensor: device.OpenCLCompiler, Value: 1}}, snapshots[0].Readings)
}
