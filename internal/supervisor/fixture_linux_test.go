package supervisor

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var (
	controller = Caller{IsAdmin: true}
	jobRef     = Ref{ID: "job"}
)

// fixture is a registry of one configured job, with a log of its events.
type fixture struct {
	*Registry
	t        *testing.T
	dir      string
	root     host.Root
	devices  Devices
	receiver component.ID
	target   TargetConfig
	// others are more configured targets.
	others []TargetConfig

	mu     sync.Mutex
	log    []string
	faults []watchdog.Fault
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{
		t: t, dir: t.TempDir(), root: "/", devices: monitor.New(monitor.Settings{}),
		receiver: component.MustNewIDWithName("test", rand.Text()), target: defaultTarget(),
	}
	f.target.ID = jobRef.ID
	f.target.Kind = KindJob
	f.target.StallTimeout = time.Minute
	f.target.StartupGrace = 5 * time.Minute
	f.target.Progress = configoptional.Some(ProgressConfig{API: configoptional.Some(APIConfig{})})
	f.target.Process = configoptional.Some(host.Selector{PIDFile: f.dir + "/pid"})
	t.Cleanup(f.stop)
	return f
}

// withFakeHost runs on fake time, with a tree of files for processes, so nothing can be signalled.
func withFakeHost(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.root = host.Root(f.dir)
		f.write("proc/stat", "btime 1\n")
		require.NoError(t, os.Symlink("2", f.dir+"/proc/self"))
		test(t, f)
	})
}

// start creates a registry from the previous registry's state, as a reload does.
func (f *fixture) start() {
	f.startWith(&Config{Targets: append([]TargetConfig{f.target}, f.others...)})
}

func (f *fixture) startWith(config *Config) {
	f.stop()
	store := state.Open(context.Background(), nil, f.receiver, "", zap.NewNop())
	dog := watchdog.New(watchdog.WithJournal(func(entry watchdog.Entry) {
		store.Record(state.Key{ID: entry.ID}, func(stored *state.Target) { stored.Memory = entry.Memory })
		f.mu.Lock()
		defer f.mu.Unlock()
		for i := range entry.Events {
			f.log = append(f.log, entry.Events[i].Kind.String())
			if entry.Events[i].Kind == watchdog.EventFault {
				f.faults = append(f.faults, entry.Events[i].Fault)
			}
		}
	}))
	f.Registry = NewRegistry(config, Settings{
		Root: f.root, Watchdog: dog, Store: store, Devices: f.devices, Logger: zap.NewNop(), ReadsKernelLog: func() bool { return false },
		Problems: problem.NewList(zap.NewNop()),
	})
	require.NoError(f.t, f.Start(context.Background()))
}

func (f *fixture) stop() {
	if f.Registry != nil {
		f.Close()
		f.Watchdog.Close()
		assert.NoError(f.t, f.Store.Close(context.Background(), time.Second))
	}
}

func (f *fixture) write(name, content string) {
	telemetrytest.Tree(f.t, f.dir, map[string]string{name: content})
}

// fork creates a fake process.
func (f *fixture) fork(pid, parent int) {
	f.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (job) S %d 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d%s\n", pid, parent, pid, strings.Repeat(" 0", 30)))
	f.write(fmt.Sprintf("proc/%d/cmdline", pid), "train\x00")
}

// startProcess creates a fake process and writes its pid to the pid file.
func (f *fixture) startProcess(pid int) {
	f.fork(pid, 1)
	f.write("pid", fmt.Sprint(pid))
	require.NoError(f.t, os.Chtimes(f.dir+"/pid", time.Time{}, time.Unix(int64(pid), 0)))
}

func (f *fixture) exit(pid int) { require.NoError(f.t, os.RemoveAll(fmt.Sprint(f.dir, "/proc/", pid))) }

func (f *fixture) heartbeat(beat client.Heartbeat) {
	_, err := f.Heartbeat(controller, jobRef, &beat)
	require.NoError(f.t, err)
}

// advance moves the fake clock. It stops between two polls, so that no poll runs during the test's next step.
func (*fixture) advance(d time.Duration) {
	time.Sleep(d + time.Millisecond)
	synctest.Wait()
}

func (f *fixture) events() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.log, " ")
}

func (f *fixture) state() watchdog.State { return f.find(controller, jobRef).job.Stats().State }
