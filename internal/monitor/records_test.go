package monitor

import (
	"fmt"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// reportGPUs has the monitor's only backend list the GPUs, and returns their snapshots.
func reportGPUs(m *Monitor, gpus ...device.Identity) []device.Snapshot {
	report := runner.Report{Backend: device.BackendCUDA, Presence: runner.Up, Complete: true}
	for _, gpu := range gpus {
		report.Devices = append(report.Devices, health.Observation{Identity: gpu, Time: time.Now(), Readings: device.Readings{{Sensor: device.Temperature, Value: 40}}})
	}
	m.Report(report)
	return m.Latest().Snapshots
}

func TestRecordFollowsTheCardAndNotTheSlot(t *testing.T) {
	const first, second = "0000:1a:00.0", "0000:1b:00.0"
	byUUID := device.Identity{ID: "GPU-a", Name: "H100", PCIAddress: first}
	byAddress := device.Identity{ID: first, Name: "MI300X", Serial: "1", PCIAddress: first}
	for name, c := range map[string]struct {
		before, after device.Identity
		want          device.State
	}{
		"moved":                  {byUUID, device.Identity{ID: "GPU-a", Name: "H100", PCIAddress: second}, device.StateFailed},
		"replaced":               {byUUID, device.Identity{ID: "GPU-b", Name: "H100", PCIAddress: first}, device.StateOK},
		"the same at an address": {byAddress, byAddress, device.StateFailed},
		"another serial number":  {byAddress, device.Identity{ID: first, Name: "MI300X", Serial: "2", PCIAddress: first}, device.StateOK},
		"another model":          {byAddress, device.Identity{ID: first, Name: "MI325X", PCIAddress: first}, device.StateOK},
	} {
		m := newMonitor(func(state.DeviceChange) {}, nil, instance(device.BackendCUDA, &paced{}))
		reportGPUs(m, c.before)
		_, err := m.RecordTest(c.before.ID, device.TestResult{Message: "a bit is stuck"}, false)
		require.NoError(t, err)
		reportGPUs(m)
		assert.Equal(t, c.want, reportGPUs(m, c.after)[0].Fault.State, name)
	}
}

func TestOnlyTheLatestAbsentGPUsAreStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := map[string]state.Device{}
		for n := range 2 * maxAbsentGPUs {
			id := fmt.Sprint("GPU-old-", n)
			stored[id] = state.Device{Identity: device.Identity{ID: id}}
		}
		m := newMonitor(func(change state.DeviceChange) {
			if change.Forget {
				delete(stored, change.ID)
			} else if change.State != nil {
				stored[change.ID] = *change.State
			}
		}, maps.Clone(stored), instance(device.BackendCUDA, &paced{}))
		reportGPUs(m)
		assert.Len(t, stored, maxAbsentGPUs)

		for n := range 100 {
			time.Sleep(time.Hour)
			id := fmt.Sprint("GPU-", n)
			reportGPUs(m, device.Identity{ID: id, Name: "H100"})
			_, err := m.RecordTest(id, device.TestResult{Passed: true}, false)
			require.NoError(t, err)
		}
		assert.Len(t, stored, maxAbsentGPUs+1)
		assert.Contains(t, stored, fmt.Sprint("GPU-", 99-maxAbsentGPUs))
	})
}
