package kernellog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// fakeSink describes each call that it gets on a channel.
type fakeSink struct {
	known chan struct{}
	calls chan string
	uids  []string
}

func (s *fakeSink) Known() <-chan struct{}             { return s.known }
func (*fakeSink) OnlyCard(string) string               { return "" }
func (*fakeSink) HasGPU() bool                         { return true }
func (s *fakeSink) SetKernelLogReadable(readable bool) { s.calls <- fmt.Sprint("readable ", readable) }

func (s *fakeSink) RecordReset(address string, replayed bool) {
	if !replayed {
		s.calls <- "reset " + address
	}
}

func (s *fakeSink) RecordKernelError(err *Error) {
	s.uids = append(s.uids, err.UID)
	s.calls <- fmt.Sprintf("%s on %s, replayed %v, next %d", err.Code, err.DeviceID, err.Replayed, err.NextSequence)
}

// watch runs a watcher until the test ends. Its sink's devices are not listed yet.
func watch(t *testing.T, path string, from uint64) (*fakeSink, *observer.ObservedLogs) {
	sink := &fakeSink{known: make(chan struct{}), calls: make(chan string, 100)}
	core, log := observer.New(zap.InfoLevel)
	w := &Watcher{
		Config: Config{Path: path}, Boot: host.Boot{ID: "boot", Time: bootTime}, Sink: sink, From: from, RetryDelay: 10 * time.Second, Logger: zap.New(core),
		OnOOMKill: func(pid int32) { sink.calls <- fmt.Sprint("killed ", pid) },
	}
	run := w.Start()
	var running sync.WaitGroup
	running.Go(func() { run(t.Context()) })
	t.Cleanup(running.Wait)
	return sink, log
}

func (s *fakeSink) expect(t *testing.T, want ...string) {
	t.Helper()
	for _, call := range want {
		select {
		case got := <-s.calls:
			require.Equal(t, call, got)
		case <-time.After(time.Minute):
			require.FailNow(t, "timed out waiting for: "+call)
		}
	}
}

const oomKill = "Out of memory: Killed process 700 (train) total-vm:1kB, anon-rss:1kB, file-rss:0kB"

func TestWatcherReplaysWhatWasNotHandledAndActsOnlyOnNewRecords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kmsg")
	require.NoError(t, os.WriteFile(path, []byte(kernelRecord(1, xid(13))+kernelRecord(2, xid(48))+kernelRecord(3, oomKill)), 0o600))
	sink, _ := watch(t, path, 2)
	// These are written before the devices are listed, and still count as new.
	appendTo(t, path, kernelRecord(4, strings.Replace(oomKill, "700", "701", 1))+kernelRecord(5, "amdgpu 0000:2a:00.0: amdgpu: GPU reset(1) succeeded!"))
	close(sink.known)
	sink.expect(t,
		"readable true", "48 on 0000:1a:00.0, replayed true, next 3", "oom_kill on cpu, replayed true, next 4",
		"killed 701", "oom_kill on cpu, replayed false, next 5",
		"amd_reset_succeeded on 0000:2a:00.0, replayed false, next 6", "reset 0000:2a:00.0",
	)
}

func TestARecordHasTheSameUIDEachTimeThatItIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kmsg")
	require.NoError(t, os.WriteFile(path, []byte(kernelRecord(1, xid(48))+kernelRecord(2, xid(79))), 0o600))
	var uids [][]string
	for range 2 {
		sink, _ := watch(t, path, 0)
		close(sink.known)
		sink.expect(t, "readable true", "48 on 0000:1a:00.0, replayed true, next 2", "79 on 0000:1a:00.0, replayed true, next 3")
		uids = append(uids, sink.uids)
	}
	assert.Equal(t, uids[0], uids[1])
	assert.NotEqual(t, uids[0][0], uids[0][1])
}

func TestALogThatCannotBeOpenedIsRetriedAndWarnedOfOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing")
	synctest.Test(t, func(t *testing.T) {
		sink, log := watch(t, path, 0)
		close(sink.known)
		time.Sleep(35 * time.Second)
		// Each of the four attempts reports the failure when it opens the log, and again before it waits.
		sink.expect(t, slices.Repeat([]string{"readable false"}, 8)...)
		assert.Empty(t, sink.calls)
		require.Equal(t, 1, log.FilterLevelExact(zap.WarnLevel).Len())
		assert.Contains(t, log.All()[0].ContextMap()["problem"], "CAP_SYSLOG")
	})
}

func TestRecordsAfterTheStoredPositionAreNewAfterAShortAbsence(t *testing.T) {
	for name, c := range map[string]struct {
		// readAgo is 0 if the log was never read before.
		readAgo, loggedAgo time.Duration
		replayed           bool
	}{
		"first start":                 {0, time.Second, true},
		"reload":                      {time.Second, time.Hour, false},
		"killed long after its start": {time.Hour, time.Second, false},
		"stopped for an hour":         {time.Hour, 30 * time.Minute, true},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "kmsg")
			require.NoError(t, os.WriteFile(path, []byte("4,8,0,-;"+xid(119)+"\n4,9,0,-;no error\n"), 0o600))
			sink := &fakeSink{known: make(chan struct{}), calls: make(chan string, 100)}
			close(sink.known)
			w := &Watcher{
				Config: Config{Path: path}, Boot: host.Boot{Time: time.Now().Add(-c.loggedAgo)}, Sink: sink, Logger: zap.NewNop(),
				OnEnd: func(next uint64) { sink.calls <- fmt.Sprint("end ", next) },
			}
			if c.readAgo > 0 {
				w.ReadAt = time.Now().Add(-c.readAgo)
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go w.Start()(ctx)
			sink.expect(t, "readable true", fmt.Sprintf("119 on 0000:1a:00.0, replayed %v, next 9", c.replayed), "end 10")
			cancel()
			sink.expect(t, "end 10")
		})
	}
}
