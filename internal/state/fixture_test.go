package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/storagetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func newMemoryStorage(header []byte) *storagetest.Memory {
	return &storagetest.Memory{Values: map[string][]byte{headerKey: header}}
}

type testStore struct {
	*Store
	tb       testing.TB
	storage  storage.Extension
	problems *problem.List
}

// open opens a store as a new process would.
func open(tb testing.TB, extension storage.Extension, bootID string) *testStore {
	return openAs(tb, extension, component.MustNewIDWithName("test", rand.Text()), bootID)
}

func openAs(tb testing.TB, extension storage.Extension, receiver component.ID, bootID string) *testStore {
	s := &testStore{tb: tb, storage: extension, problems: problem.NewList(zap.NewNop())}
	s.Store = Open(tb.Context(), &Storage{ID: component.MustNewID("memory"), Extension: extension, Problems: s.problems}, receiver, bootID, zap.NewNop())
	tb.Cleanup(s.close)
	return s
}

func (s *testStore) close() { require.NoError(s.tb, s.Close(context.Background(), time.Minute)) }

func (s *testStore) reload() *testStore {
	s.close()
	return openAs(s.tb, s.storage, s.receiver, s.bootID)
}

// encoded returns the header and every record as JSON, sorted.
func (s *testStore) encoded() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.contents()
	lines := []string{toJSON(s.tb, c.header)}
	for _, r := range c.records {
		lines = append(lines, toJSON(s.tb, r))
	}
	slices.Sort(lines)
	return lines
}

// failJobs registers jobs, each with one event.
func (s *testStore) failJobs(prefix string, count int) {
	for i := range count {
		key := Key{Scope: "1000", ID: prefix + strconv.Itoa(i)}
		s.Put(Target{Key: key, Registration: &Registration{StallTimeout: time.Hour}})
		s.Record(key, func(t *Target) { t.Memory.Faults++ }, jobEvent(key))
	}
}

func jobEvent(key Key) *event.Event {
	return &event.Event{Watchdog: &watchdog.Event{Scope: key.Scope, Target: key.ID, Time: time.Now(), Incident: rand.Text()}}
}

func (s *testStore) failGPU() {
	failed := device.Fault{State: device.StateFailed, Reason: device.ReasonDeviceError, Code: "119"}
	s.RecordDevice(DeviceChange{ID: "GPU-0", State: &Device{Announced: failed}, KernelLog: 7, Events: []*event.Event{{State: &device.StateChange{Fault: failed}}}})
}

func readFile(tb testing.TB, path string) []byte {
	content, err := os.ReadFile(path)
	require.NoError(tb, err)
	return content
}

func toJSON[T header | *record](tb testing.TB, value T) string {
	encoded, err := json.Marshal(value)
	require.NoError(tb, err)
	return string(encoded)
}
