package monitor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

func TestMergedErrorsNameAnInstanceOnlyIfAllHaveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var named []device.GPUInstance
		m := newMonitor(func(change state.DeviceChange) {
			for _, e := range change.Events {
				named = append(named, e.Error.GPUInstance)
			}
		}, nil, instance(device.BackendCUDA, nil))
		m.SetKernelLogReadable(true)
		xid := func(instance int64) device.Error {
			return device.Error{DeviceID: "gpu", Code: "31", GPUInstance: device.GPUInstanceOf(instance)}
		}

		m.DeviceError(xid(1))
		m.RecordKernelError(&kernellog.Error{CountedError: health.CountedError{Error: xid(-1), Count: 1}})
		time.Sleep(time.Second)
		m.DeviceError(xid(1))
		m.DeviceError(xid(2))
		time.Sleep(time.Second)

		m.mu.Lock()
		defer m.mu.Unlock()
		assert.Equal(t, []device.GPUInstance{device.GPUInstanceOf(1), {}}, named)
	})
}
