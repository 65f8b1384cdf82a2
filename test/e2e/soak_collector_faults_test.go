//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/hungmount"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// floodingUser's events are not compared, because their number depends on timing.
const floodingUser = 60001

// addCollectorFaults prepares the faults that are the collector's own trouble. None of them may cause an event of a device or a target.
func (s *soak) addCollectorFaults(t *testing.T) {
	s.otherFaults = append(s.otherFaults, soakFault{name: "collector frozen", inject: (*soak).freeze})
	if s.usesStorage {
		// The file is damaged first, because it cannot be replaced on a full disk.
		s.otherFaults = append(s.otherFaults,
			soakFault{name: "damaged file", inject: (*soak).damageStorage, nesting: -2},
			soakFault{name: "full disk", inject: (*soak).fillDisk})
	}
	// Each subtest is skipped without root, and its fault is then left out.
	t.Run("hung mount", func(needsRoot *testing.T) {
		hungmount.New(needsRoot)
		s.mount = hungmount.New(t)
		require.NoError(t, os.Symlink(s.mount.Path, s.path("mount")))
		telemetrytest.Tree(t, s.mount.Direct, map[string]string{"log": "step 1\n"})
		s.otherFaults = append(s.otherFaults, soakFault{name: "hung mount", inject: (*soak).hangMount})
	})
	if s.mount == nil {
		telemetrytest.Tree(t, s.dir, map[string]string{"mount/log": "step 1\n"})
	}
	t.Run("flooding user", func(needsRoot *testing.T) {
		skipUnlessRoot(needsRoot)
		s.flooder = s.clientAs(floodingUser)
		s.otherFaults = append(s.otherFaults, soakFault{name: "flooding user", inject: (*soak).flood})
	})
}

func (s *soak) awaitProblem(kind client.ProblemKind) {
	s.tb.Helper()
	s.await(fmt.Sprint("the problem ", kind), func() bool { return s.hasProblem(kind) })
}

// slowDriver makes each call take so long that a read of all GPUs takes more than the timeout.
func (s *soak) slowDriver(during func()) {
	const line = "* * !delay 60"
	s.addLines(line)
	s.awaitProblem(client.ProblemSlowDriver)
	during()
	s.awaitGPUs(device.ReasonNone, soakGPUIDs()...)
	s.removeLines(line)
}

// freeze stops the collector for a random time, which is sometimes longer than the timeout.
func (s *soak) freeze(during func()) {
	require.NoError(s.tb, s.collector.Process.Signal(syscall.SIGSTOP))
	time.Sleep(time.Duration(s.random.Int64N(int64(soakTimeout * 3 / 2))))
	require.NoError(s.tb, s.collector.Process.Signal(syscall.SIGCONT))
	during()
}

func (s *soak) damageStorage(during func()) {
	file := s.path("receiver_device_health_")
	require.NoError(s.tb, os.Truncate(file, s.random.Int64N(4096)))
	s.finishJob(s.registerJob(client.Registration{}))
	s.await("the damaged file to be set aside", func() bool {
		setAside, _ := filepath.Glob(file + ".set-aside.*") // The pattern is valid.
		return len(setAside) == 1 && os.Remove(setAside[0]) == nil
	})
	during()
}

func (s *soak) fillDisk(during func()) {
	s.collector.setWritesFail(true)
	s.finishJob(s.registerJob(client.Registration{}))
	s.awaitProblem(client.ProblemStorage)
	during()
	s.collector.setWritesFail(false)
	s.await("the state to be written", func() bool { return len(s.storageProblems()) == 0 })
}

func (s *soak) hangMount(during func()) {
	s.mount.Hang()
	s.awaitTarget("reader", watchdog.StateUnknown)
	s.awaitProblem(client.ProblemUnreadable)
	during()
	s.mount.Resume()
	s.awaitTarget("reader", watchdog.StateActive)
}

// flood opens more connections than a user may have, and reports faults as fast as it can.
func (s *soak) flood(during func()) {
	var flooding sync.WaitGroup
	var refused, done atomic.Bool
	flooding.Go(func() {
		for step := 0; !done.Load(); step++ {
			// Each registration differs from the last, so that it replaces the target.
			err := s.flooder.Register(s.tb.Context(), "flood", client.Registration{StallTimeout: client.Duration(time.Hour) + client.Duration(step)})
			if httpStatus(err) == http.StatusTooManyRequests {
				refused.Store(true)
				time.Sleep(time.Millisecond)
			}
			// A refusal or a reload fails this request, which is expected.
			_, _ = s.flooder.Heartbeat(s.tb.Context(), "flood", client.Heartbeat{Error: new(watchdog.FaultOutOfMemory)})
		}
	})
	defer s.flooder.Close()
	defer flooding.Wait()
	defer done.Store(true)
	s.await("the user to be refused", refused.Load)
	for range 300 {
		if conn, err := s.dialAs(floodingUser); err == nil {
			defer conn.Close()
		}
	}
	during()
}
