package monitor

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// paced is a backend of one device, whose reads take the given times. The last repeats.
type paced struct {
	id    string
	takes []time.Duration
	reads int
	// stopped ends a read. Its deadline does not.
	stopped <-chan struct{}
}

func (p *paced) Read(context.Context, backend.Progress) (backend.Result, error) {
	// The runner's first read is not a collection.
	if p.reads > 0 {
		select {
		case <-time.After(p.takes[min(p.reads, len(p.takes))-1]):
		case <-p.stopped:
		}
	}
	p.reads++
	return backend.Result{Observations: []health.Observation{{
		Identity: device.Identity{ID: p.id, PCIAddress: "0000:1a:00.0"}, Time: time.Now(), Readings: device.Readings{{Sensor: device.Temperature, Value: 40}},
	}}}, nil
}

// newMonitor returns a monitor with the receiver's default timing.
func newMonitor(record func(state.DeviceChange), stored map[string]state.Device, backends ...backend.Instance) *Monitor {
	return New(Settings{
		Runner:   runner.Settings{Interval: 10 * time.Second, InitialDelay: time.Second, Timeout: 5 * time.Second, Logger: zap.NewNop()},
		Backends: backends, Assessor: health.NewAssessor(health.DefaultConfig(), nil, time.Now()), Stored: stored, Record: record,
	})
}

func instance(name device.Backend, b backend.Backend) backend.Instance {
	return backend.Instance{Description: &backend.Description{Name: name}, Backend: b}
}

// collections runs a quick backend and another, and describes each collection.
func collections(t *testing.T, during time.Duration, takes ...time.Duration) (lines []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), during)
		defer cancel()
		m := newMonitor(func(state.DeviceChange) {}, nil,
			instance(device.BackendCPU, &paced{id: "quick", takes: []time.Duration{time.Millisecond}, stopped: ctx.Done()}),
			instance(device.BackendCUDA, &paced{id: "other", takes: takes, stopped: ctx.Done()}))
		go m.Run(ctx)
		for began := time.Now(); ; {
			select {
			case <-ctx.Done():
				return
			case <-m.Ready():
			}
			collection, words := m.Take(), []string{time.Since(began).String()}
			for _, s := range collection.Snapshots {
				words = append(words, fmt.Sprint(s.ID, ":", s.Fault.State))
			}
			for _, b := range collection.Backends {
				if !b.Up {
					words = append(words, "down")
				}
			}
			lines = append(lines, strings.Join(words, " "))
		}
	})
	return lines
}

func TestBackendsThatKeepUpShareABatch(t *testing.T) {
	assert.Equal(t, []string{"1.2s quick:ok other:ok", "11.2s quick:ok other:ok"}, collections(t, 20*time.Second, 200*time.Millisecond))
}

func TestSlowBackendFollowsByItself(t *testing.T) {
	assert.Equal(t, []string{"1.5s quick:ok", "4s other:ok", "11.5s quick:ok", "14s other:ok"}, collections(t, 20*time.Second, 3*time.Second))
}

func TestBlockedBackendsDevicesBecomeUnknown(t *testing.T) {
	assert.Equal(t, []string{
		"1.1s quick:ok other:ok", "11.5s quick:ok", "21.001s quick:ok",
		"31.001s quick:ok other:unknown", "37s other:unknown", "41.001s quick:ok other:unknown down", "45s other:ok", "51.1s quick:ok other:ok",
	}, collections(t, time.Minute, 100*time.Millisecond, 34*time.Second, 100*time.Millisecond))
}

func TestErrorReachesAGPUThatIsSlowToAppear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		slow := &paced{id: "slow", takes: []time.Duration{22 * time.Second, time.Millisecond}, stopped: ctx.Done()}
		m := newMonitor(func(state.DeviceChange) {}, nil, instance(device.BackendCUDA, slow))
		time.AfterFunc(5*time.Second, func() {
			m.RecordKernelError(&kernellog.Error{CountedError: health.CountedError{Error: device.Error{DeviceID: "0000:1a:00.0", Code: "119"}, Count: 1}})
		})
		m.Run(ctx)
		assert.Equal(t, "119", m.Latest().Snapshots[0].Fault.Code)
	})
}
