package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// fakeDevices calls afterStop when it is asked who is on the GPUs.
type fakeDevices struct {
	Devices
	mismatched atomic.Bool
	afterStop  func()
}

func (d *fakeDevices) Latest() monitor.Collection {
	if d.mismatched.Load() {
		return monitor.Collection{Backends: []monitor.BackendState{{Problem: device.ReasonDriverMismatch}}}
	}
	return monitor.Collection{}
}

func (d *fakeDevices) Occupants(context.Context) (map[string][]int32, error) {
	d.afterStop()
	return map[string][]int32{}, nil
}

func TestCommandWaitsForWhatCameUpDuringTheStop(t *testing.T) {
	for name, hold := range map[string]func(*watchdog.Target, *fakeDevices){
		"trip":            func(job *watchdog.Target, _ *fakeDevices) { job.Trip("maintenance") },
		"driver mismatch": func(_ *watchdog.Target, devices *fakeDevices) { devices.mismatched.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			child := exec.Command("sleep", "600")
			require.NoError(t, child.Start())
			t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
			r, devices := newRig(t), &fakeDevices{}
			job := func() *watchdog.Target { return r.find(controller, theJob).watched }
			eventually := func(condition func() bool) { require.Eventually(t, condition, 30*time.Second, time.Millisecond) }
			devices.afterStop = sync.OnceFunc(func() { hold(job(), devices) })
			r.write("pid", fmt.Sprint(child.Process.Pid))
			r.devices, r.target.PollInterval, r.target.StartupGrace = devices, minPoll, 0
			r.target.Process.Get().User = host.User(fmt.Sprint(os.Getuid()))
			r.target.Restart = configoptional.Some(RestartConfig{Stop: true, Command: []string{"touch", r.dir + "/ran"}, Timeout: time.Minute})
			r.start()
			eventually(func() bool { return len(r.PIDs()) > 0 })
			job().Fail(watchdog.Fault{Kind: watchdog.FaultStall})
			eventually(func() bool { return strings.Contains(r.events(), "postponed") })
			assert.NoFileExists(t, r.dir+"/ran")

			r.start()
			devices.mismatched.Store(false)
			job().Reset()
			eventually(func() bool { return strings.Contains(r.events(), "restart") })
			assert.FileExists(t, r.dir+"/ran")
			assert.NotContains(t, r.events(), "finished")
		})
	}
}

func TestDaemonThatAdvancesIsNotRestarted(t *testing.T) {
	withFakeHost(t, func(t *testing.T, r *rig) {
		r.target.Kind = KindService
		r.target.Process = configoptional.Some(host.Selector{Arguments: regexp.MustCompile("train")})
		r.target.Progress = configoptional.Some(ProgressConfig{File: r.dir + "/log"})
		r.target.Restart = configoptional.Some(RestartConfig{Delay: 2 * time.Second})
		r.write("log", "")
		r.fork(7, 1)
		r.fork(8, 7)
		r.start()
		r.pass(time.Second / 2)
		r.exit(7)
		r.fork(8, 1)
		for step := range 100 {
			r.write("log", strings.Repeat(".", step))
			r.pass(time.Second)
		}
		assert.Equal(t, "fault", r.events())
		assert.Zero(t, r.find(controller, theJob).watched.Stats().Restarts)
		r.exit(8)
		r.pass(10 * time.Second)
		assert.EqualValues(t, 1, r.find(controller, theJob).watched.Stats().Restarts)
	})
}
