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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var controller, theJob = Caller{Controls: true}, Ref{ID: "job"}

// rig is a registry of one configured job, with a log of its events.
type rig struct {
	*Registry
	t        *testing.T
	dir      string
	root     host.Root
	devices  Devices
	receiver component.ID
	target   TargetConfig

	mu  sync.Mutex
	log []string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{
		t: t, dir: t.TempDir(), root: "/", devices: monitor.New(monitor.Settings{}),
		receiver: component.MustNewIDWithName("test", rand.Text()), target: defaultTarget(),
	}
	r.target.ID, r.target.Kind, r.target.StallTimeout, r.target.StartupGrace = theJob.ID, KindJob, time.Minute, 5*time.Minute
	r.target.Progress = configoptional.Some(ProgressConfig{API: configoptional.Some(Feeder{})})
	r.target.Process = configoptional.Some(host.Selector{PIDFile: r.dir + "/pid"})
	t.Cleanup(r.stop)
	return r
}

// withFakeHost runs on fake time, with a tree of files for processes, so nothing can be signalled.
func withFakeHost(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.root = host.Root(r.dir)
		r.write("proc/stat", "btime 1\n")
		require.NoError(t, os.Symlink("2", r.dir+"/proc/self"))
		test(t, r)
	})
}

// start carries on from the last registry's state, as a reload does.
func (r *rig) start() {
	r.stop()
	store := state.Open(context.Background(), nil, r.receiver, "", zap.NewNop())
	dog := watchdog.New(watchdog.WithJournal(func(entry watchdog.Entry) {
		store.Record(state.Key{ID: entry.ID}, func(kept *state.Target) { kept.Memory = entry.Memory })
		r.mu.Lock()
		defer r.mu.Unlock()
		for i := range entry.Events {
			r.log = append(r.log, entry.Events[i].Kind.String())
		}
	}))
	r.Registry = NewRegistry(&Config{Targets: []TargetConfig{r.target}}, Settings{
		Root: r.root, Watchdog: dog, Store: store, Devices: r.devices, Logger: zap.NewNop(), ReadsKernelLog: func() bool { return false },
	})
	require.NoError(r.t, r.Start(context.Background()))
}

func (r *rig) stop() {
	if r.Registry != nil {
		r.Close()
		r.Watchdog.Close()
		assert.NoError(r.t, r.Store.Close(context.Background(), time.Second))
	}
}

func (r *rig) write(name, content string) {
	telemetrytest.Tree(r.t, r.dir, map[string]string{name: content})
}

// fork makes a fake process, and run one that the pid file names.
func (r *rig) fork(pid, parent int) {
	r.write(fmt.Sprintf("proc/%d/stat", pid), fmt.Sprintf("%d (job) S %d 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 %d%s\n", pid, parent, pid, strings.Repeat(" 0", 30)))
	r.write(fmt.Sprintf("proc/%d/cmdline", pid), "train\x00")
}

func (r *rig) run(pid int) {
	r.fork(pid, 1)
	r.write("pid", fmt.Sprint(pid))
	require.NoError(r.t, os.Chtimes(r.dir+"/pid", time.Time{}, time.Unix(int64(pid), 0)))
}

func (r *rig) exit(pid int) { require.NoError(r.t, os.RemoveAll(fmt.Sprint(r.dir, "/proc/", pid))) }

func (r *rig) beat(beat client.Heartbeat) {
	_, err := r.Heartbeat(controller, theJob, &beat)
	require.NoError(r.t, err)
}

// pass ends between two polls, so that no look sees half of what the test does next.
func (*rig) pass(d time.Duration) {
	time.Sleep(d + time.Millisecond)
	synctest.Wait()
}

func (r *rig) events() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.log, " ")
}

func (r *rig) state() watchdog.State { return r.find(controller, theJob).watched.Stats().State }
