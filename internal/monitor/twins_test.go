package monitor

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

const twinAddress = "0000:1a:00.0"

// twinHost has a GPU that CUDA and OpenCL can both report, and stores its state in a map.
func twinHost(stored map[string]state.Device) (m *Monitor, cuda, openCL *source) {
	m = New(Settings{
		Assessor: health.NewAssessor(health.DefaultConfig(), time.Now()), Logger: zap.NewNop(), Remembered: maps.Clone(stored),
		Record: func(change state.DeviceChange) {
			if change.Forget {
				delete(stored, change.ID)
			} else if change.Kept != nil {
				stored[change.ID] = *change.Kept
			}
		},
	})
	m.Add(device.BackendCUDA, nil)
	m.Add(device.BackendOpenCL, nil)
	return m, m.sources[0], m.sources[1]
}

func (s *source) reportGPU(id string) {
	s.Report(backend.Report{Presence: backend.Up, Complete: true, Devices: []backend.Observation{{
		Identity: device.Identity{ID: id, Backend: s.name, Name: "H100", PCIAddress: twinAddress},
		Time:     time.Now(), Readings: device.Readings{{Sensor: device.MemoryTotal, Value: 1 << 30}},
	}}})
}

// failUnderOpenCL has the GPU fail while only OpenCL sees it.
func failUnderOpenCL(stored map[string]state.Device, id string) (m *Monitor, cuda, openCL *source) {
	m, cuda, openCL = twinHost(stored)
	cuda.Report(backend.Report{Presence: backend.Down, Problem: backend.Outage{Reason: device.ReasonDriverAbsent}})
	openCL.reportGPU(id)
	m.RecordKernelError(&KernelError{Occurrence: health.Occurrence{Error: device.Error{DeviceID: twinAddress, Code: "119"}, Count: 1}})
	return m, cuda, openCL
}

func assertOneFailedGPU(t *testing.T, snapshots []device.Snapshot) {
	t.Helper()
	require.Len(t, snapshots, 1)
	assert.Equal(t, device.BackendCUDA, snapshots[0].Backend)
	assert.Equal(t, "119", snapshots[0].Fault.Code)
}

func TestALateBackendTakesOverFromOpenCLWithTheVerdict(t *testing.T) {
	for _, id := range []string{"GPU-1", twinAddress} {
		stored := map[string]state.Device{}
		m, cuda, openCL := failUnderOpenCL(stored, id)
		cuda.reportGPU("GPU-1")
		assertOneFailedGPU(t, m.Take().Snapshots)
		openCL.reportGPU(id)
		assertOneFailedGPU(t, m.Latest().Snapshots)
		assert.Len(t, stored, 1)
		assert.Equal(t, device.BackendCUDA, stored["GPU-1"].Identity.Backend)
	}
}

func TestAGPUThatFailedUnderOpenCLIsGivenOnceAfterARestart(t *testing.T) {
	stored := map[string]state.Device{}
	failUnderOpenCL(stored, "GPU-1")
	m, cuda, openCL := twinHost(stored)
	cuda.reportGPU("GPU-1")
	openCL.reportGPU("GPU-1")
	assertOneFailedGPU(t, m.Take().Snapshots)
}
