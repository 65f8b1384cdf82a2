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

// fakeDevices calls afterStop when the processes on the GPUs are listed.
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

func TestCommandIsPostponedByAProblemThatBeganDuringTheStop(t *testing.T) {
	for name, blockRestart := range map[string]func(*watchdog.Target, *fakeDevices){
		"trip":            func(job *watchdog.Target, _ *fakeDevices) { job.Trip("maintenance") },
		"driver mismatch": func(_ *watchdog.Target, devices *fakeDevices) { devices.mismatched.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			child := exec.Command("sleep", "600")
			require.NoError(t, child.Start())
			t.Cleanup(func() {
				_ = child.Process.Kill()
				_ = child.Wait()
			})
			f := newFixture(t)
			devices := &fakeDevices{}
			job := func() *watchdog.Target { return f.find(controller, jobRef).job.Target }
			eventually := func(condition func() bool) { require.Eventually(t, condition, 30*time.Second, time.Millisecond) }
			devices.afterStop = sync.OnceFunc(func() { blockRestart(job(), devices) })
			f.write("pid", fmt.Sprint(child.Process.Pid))
			f.devices = devices
			f.target.PollInterval = minPollInterval
			f.target.StartupGrace = 0
			f.target.Process.Get().User = host.User(fmt.Sprint(os.Getuid()))
			f.target.Restart = configoptional.Some(RestartConfig{Stop: true, Command: []string{"touch", f.dir + "/ran"}, Timeout: time.Minute})
			f.start()
			eventually(func() bool { return len(f.PIDs()) > 0 })
			job().Fail(watchdog.Fault{Kind: watchdog.FaultStall})
			eventually(func() bool { return strings.Contains(f.events(), "postponed") })
			assert.NoFileExists(t, f.dir+"/ran")

			f.start()
			devices.mismatched.Store(false)
			job().Reset()
			eventually(func() bool { return strings.Contains(f.events(), "restart") })
			assert.FileExists(t, f.dir+"/ran")
			assert.NotContains(t, f.events(), "finished")
		})
	}
}

func TestDaemonThatAdvancesIsNotRestarted(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Kind = KindService
		f.target.Process = configoptional.Some(host.Selector{Arguments: regexp.MustCompile("train")})
		f.target.Progress = configoptional.Some(ProgressConfig{File: f.dir + "/log"})
		f.target.Restart = configoptional.Some(RestartConfig{Delay: 2 * time.Second})
		f.write("log", "")
		f.fork(7, 1)
		f.fork(8, 7)
		f.start()
		f.advance(time.Second / 2)
		f.exit(7)
		f.fork(8, 1)
		for step := range 100 {
			f.write("log", strings.Repeat(".", step))
			f.advance(time.Second)
		}
		assert.Equal(t, "fault", f.events())
		assert.Zero(t, f.find(controller, jobRef).job.Stats().Restarts)
		f.exit(8)
		f.advance(10 * time.Second)
		assert.EqualValues(t, 1, f.find(controller, jobRef).job.Stats().Restarts)
	})
}
