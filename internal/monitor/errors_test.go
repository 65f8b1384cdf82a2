package monitor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

func TestMergedErrorsNameAnInstanceOnlyIfAllAreOfIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var named []device.GPUInstance
		m := New(Settings{Assessor: health.NewAssessor(health.DefaultConfig(), time.Now()), Record: func(change state.DeviceChange) {
			for _, e := range change.Events {
				named = append(named, e.Error.GPUInstance)
			}
		}})
		m.Add(device.BackendCUDA, nil)
		m.SetKernelLog(backend.Up)
		xid := func(instance int64) device.Error {
			return device.Error{DeviceID: "gpu", Code: "31", GPUInstance: device.GPUInstanceOf(instance)}
		}

		m.sources[0].Error(xid(1))
		m.RecordKernelError(&KernelError{Occurrence: health.Occurrence{Error: xid(-1), Count: 1}})
		time.Sleep(time.Second)
		m.sources[0].Error(xid(1))
		m.sources[0].Error(xid(2))
		time.Sleep(time.Second)

		m.mu.Lock()
		defer m.mu.Unlock()
		assert.Equal(t, []device.GPUInstance{device.GPUInstanceOf(1), {}}, named)
	})
}
