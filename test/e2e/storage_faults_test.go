//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/hungmount"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// releasedState has the files that the first release left with the production configuration, when it was stopped
// during an outage. They hold four events, three targets, a failed GPU and the metrics of node-1, from the boot "boot-a".
const releasedState = "testdata/released_state"

// nodeWithReleasedState returns a node that has a copy of releasedState, and the paths of those files.
func nodeWithReleasedState(t *testing.T) (*fleetNode, []string) {
	n := newFleetNode(t, "node-2", nvmltest.H100s(2)...)
	n.fakeProc(map[int]string{os.Getpid(): "/"})
	telemetrytest.Tree(t, n.dir, map[string]string{"proc/sys/kernel/random/boot_id": "boot-a\n"})
	require.NoError(t, os.CopyFS(n.path("state"), os.DirFS(releasedState)))
	files, err := filepath.Glob(n.path("state/*"))
	require.NoError(t, err)
	require.Len(t, files, 2)
	return n, files
}

// storageProblems returns the storage problems that doctor would list.
func (s *testHost) storageProblems() []client.Problem {
	devices, err := s.api.Health(s.tb.Context())
	require.NoError(s.tb, err)
	return slices.DeleteFunc(devices.Problems, func(p client.Problem) bool { return p.Kind != client.ProblemStorage })
}

// requireMonitoring checks that a GPU's failure reaches the backend, as a metric and as an event.
func (n *fleetNode) requireMonitoring(log *kernelLog) {
	n.Next(gpu1, 2)
	log.sequence += 100
	log.write(xid(1, 119))
	n.AwaitState(gpu1, "failed")
	eventually(n.tb, func() bool {
		return slices.ContainsFunc(n.Events("device.state"), func(e telemetrytest.Event) bool { return e.Attributes["hw.id"] == gpu1 })
	})
}

func TestStateOfTheFirstReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	n, _ := nodeWithReleasedState(t)
	trainer := receiverWith("{watchdog: {targets: [{id: trainer, heartbeat_timeout: 1h, api: {user: USER}}]}}")
	unreachable := []string{"OTLP_ENDPOINT=" + ownAddress(t)}
	n.start(unreachable, trainer).end(syscall.SIGTERM)
	n.start(nil, trainer)

	events := n.AwaitEvents("", 4)
	for i, name := range []string{"watchdog.breaker", "watchdog.fault", "device.error", "device.state"} {
		assert.Equal(t, name, events[i].Name)
		assert.Equal(t, fmt.Sprint(i+1), events[i].Attributes["device_health.event.sequence"])
	}
	assert.Equal(t, "failed", n.Next(gpu0, 5).State())
	assert.True(t, slices.ContainsFunc(n.History(gpu0), func(d telemetrytest.Device) bool { return d.Resource["host.name"] == "node-1" }),
		"the queued metrics must arrive")
	assert.True(t, n.stats("trainer").Breaker.Tripped)
	assert.Equal(t, "job-2", n.stats("job-2").ID)
	assert.Empty(t, n.storageProblems())
}

func TestCollectorMonitorsOnDamagedStorage(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func([]byte) []byte{
		"truncated":       func(content []byte) []byte { return content[:3*4096] },
		"pages are zeros": func(content []byte) []byte { return append(content[:2*4096], make([]byte, len(content)-2*4096)...) },
		"another format":  func([]byte) []byte { return []byte(strings.Repeat("text\n", 5000)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, files := nodeWithReleasedState(t)
			var damaged []string
			for _, file := range files {
				damaged = append(damaged, string(damage([]byte(textOf(t, file)))))
				require.NoError(t, os.WriteFile(file, []byte(damaged[len(damaged)-1]), 0o600))
			}
			log := n.kernelLog()
			c := n.start(nil)
			n.requireMonitoring(log)
			problems := n.storageProblems()
			require.Len(t, problems, 2)
			for i, p := range problems {
				assert.Equal(t, damaged[i], textOf(t, p.Subject))
				assert.Equal(t, 1, strings.Count(c.output(), p.Subject))
			}
		})
	}
}

func TestCollectorMonitorsWithoutAUsableDirectory(t *testing.T) {
	t.Parallel()
	for name, directory := range map[string]func(*fleetNode) string{
		"a file is in its place": func(n *fleetNode) string { return n.path("worker.sh") },
		"it hangs": func(n *fleetNode) string {
			mount := hungmount.New(n.tb)
			mount.Hang()
			return mount.Path
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newFleetNode(t, "node-1", nvmltest.H100s(2)...)
			log := n.kernelLog()
			c := n.start([]string{"STATE_DIRECTORY=" + directory(n)})
			n.requireMonitoring(log)
			eventually(t, func() bool { return len(n.storageProblems()) == 3 })
			c.end(syscall.SIGTERM)
			assert.True(t, c.ProcessState.Success())
		})
	}
}

// setWritesFail makes every write of a program to a file fail, as on a full disk, or work again.
func (p *program) setWritesFail(fail bool) {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if fail {
		limit.Cur = 0
	}
	require.NoError(p.tb, unix.Prlimit(p.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
}

func TestMetricsAndEventsArriveWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	n := newFleetNode(t, "node-1", nvmltest.H100s(2)...)
	log := n.kernelLog()
	c := n.start(nil)
	c.setWritesFail(true)
	n.requireMonitoring(log)
	eventually(t, func() bool { return len(n.storageProblems()) == 3 })
	c.setWritesFail(false)
	eventually(t, func() bool { return len(n.storageProblems()) == 0 })
}

func TestFullDiskDuringAnOutageLosesNothing(t *testing.T) {
	t.Parallel()
	const jobs = 30
	n := newFleetNode(t, "node-1", nvmltest.H100s(1)...)
	log := n.kernelLog()
	c := n.start([]string{"OTLP_ENDPOINT=" + ownAddress(t)})
	gpuIs := func(state string) func() bool {
		return func() bool {
			devices, err := n.api.Health(t.Context())
			return err == nil && slices.ContainsFunc(devices.Devices, func(d device.Snapshot) bool { return d.ID == gpu0 && d.Fault.State.String() == state })
		}
	}
	eventually(t, gpuIs("ok"))
	c.setWritesFail(true)
	for i := range jobs {
		id := fmt.Sprint("job-", i)
		require.NoError(t, n.api.Register(t.Context(), id, client.Registration{}))
		_, err := n.api.Heartbeat(t.Context(), id, client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
		require.NoError(t, err)
	}
	log.write(xid(0, 119))
	eventually(t, gpuIs("failed"))

	before := n.stats("job-0").Registered
	require.NoError(t, c.Process.Signal(syscall.SIGHUP))
	eventually(t, func() bool { return n.stats("job-0").Registered.After(before) })
	c.setWritesFail(false)
	c.end(syscall.SIGTERM)

	n.start(nil)
	n.AwaitEvents("watchdog.fault", jobs)
	n.AwaitEvents("device.state", 1)
	for i, e := range n.Events("") {
		assert.Equal(t, fmt.Sprint(i+1), e.Attributes["device_health.event.sequence"])
	}
	eventually(t, gpuIs("failed"))
}

func TestErrorDuringAShortRestartIsNew(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			n := newFleetNode(t, "node-1", nvmltest.H100s(1)...)
			log := n.kernelLog()
			c := n.start(nil)
			n.Next(gpu0, 3)
			c.end(signal)
			log.write(xid(0, 119))
			n.start(nil)
			assert.NotEqual(t, "true", n.AwaitEvents("device.error", 1)[0].Attributes["device_health.error.replayed"])
			n.AwaitState(gpu0, "failed")
		})
	}
}
