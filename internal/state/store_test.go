package state

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

type memoryStorage struct {
	mu     sync.Mutex
	values map[string][]byte
	// beforeSet may block a write, or fail it.
	beforeSet func() error
}

func newMemoryStorage(stored []byte) *memoryStorage {
	return &memoryStorage{values: map[string][]byte{stateKey: stored}, beforeSet: func() error { return nil }}
}

func (m *memoryStorage) Get(_ context.Context, key string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values[key], nil
}

func (m *memoryStorage) Set(_ context.Context, key string, value []byte) error {
	if err := m.beforeSet(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[key] = value
	return nil
}

func (*memoryStorage) Close(context.Context) error { return nil }

func open(t *testing.T, storage Storage, bootID string) (*Store, *observer.ObservedLogs) {
	core, log := observer.New(zap.ErrorLevel)
	return Open(t.Context(), storage, component.MustNewIDWithName("test", rand.Text()), bootID, zap.New(core)), log
}

func version1(tb testing.TB) []byte {
	stored, err := os.ReadFile("testdata/version1.json")
	require.NoError(tb, err)
	return stored
}

// Every later release must pass this test without changing the file.
func TestVersion1RoundTripsUnchanged(t *testing.T) {
	storage := newMemoryStorage(version1(t))
	s, log := open(t, storage, "boot-a")
	s.ScheduleWrite()
	require.NoError(t, s.Close(t.Context(), time.Minute))
	assert.JSONEq(t, string(version1(t)), string(storage.values[stateKey]))
	assert.Zero(t, log.Len())
}

func TestRebootEndsTheJobsAndKeepsTheDecisions(t *testing.T) {
	s, _ := open(t, newMemoryStorage(version1(t)), "boot-b")
	defer s.Close(t.Context(), time.Minute)
	targets := s.Targets()
	require.Len(t, targets, 1)
	assert.Equal(t, []bool{true, true, false}, []bool{targets[0].Memory.Permanent, targets[0].Memory.Breaker.Tripped, targets[0].Running})
	assert.Len(t, s.Queue().Pending().Events, 2)
}

func TestRebootClearsIdleAndQuietSettings(t *testing.T) {
	stored := `{"version": 1, "boot_id": "boot-a", "targets": [
		{"id": "job", "process": {"pid": 7, "start": 1}, "memory": {"idle": true, "quiet_until": "2100-01-01T00:00:00Z"}}]}`
	s, _ := open(t, newMemoryStorage([]byte(stored)), "boot-b")
	defer s.Close(t.Context(), time.Minute)
	assert.Equal(t, []Target{{Key: Key{ID: "job"}}}, s.Targets())
}

func TestUnusableStateIsBackedUp(t *testing.T) {
	for stored, problem := range map[string]string{
		`{"version": 1, "targ`:                 "the state is corrupt",
		`{"version": 1, "events": [{}]}`:       "an event without a kind",
		`{"targets": []}`:                      "no format version",
		`{"version": 2, "targets": "changed"}`: "has format 2 from a newer release",
	} {
		storage := newMemoryStorage([]byte(stored))
		s, log := open(t, storage, "boot-a")
		s.Put(Target{Key: Key{ID: "new"}})
		require.NoError(t, s.Close(t.Context(), time.Minute))

		require.Equal(t, 1, log.Len())
		fields := log.All()[0].ContextMap()
		assert.Contains(t, fields["problem"], problem)
		assert.Equal(t, stored, string(storage.values[fields["key"].(string)]))
		assert.Contains(t, string(storage.values[stateKey]), `"id":"new"`)
	}
}

func TestStateThatCannotBeBackedUpIsNotOverwritten(t *testing.T) {
	storage := newMemoryStorage([]byte("garbage"))
	failures := 1
	storage.beforeSet = func() error {
		failures--
		if failures == 0 {
			return errors.New("no space left")
		}
		return nil
	}
	s, log := open(t, storage, "boot-a")
	s.Put(Target{Key: Key{ID: "new"}})
	require.NoError(t, s.Close(t.Context(), time.Minute))
	assert.Equal(t, [][]byte{[]byte("garbage")}, slices.Collect(maps.Values(storage.values)))
	assert.Equal(t, 1, log.Len())
}

func TestHungDiskDoesNotBlockCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		storage := newMemoryStorage(nil)
		release := make(chan struct{})
		storage.beforeSet = func() error { <-release; return nil }
		s, _ := open(t, storage, "boot-a")
		key := Key{ID: "a"}
		began := time.Now()
		s.Put(Target{Key: key})
		for attempts := range 100 {
			s.Record(key, func(t *Target) { t.Memory.Attempts = attempts + 1 }, &event.Event{Watchdog: &watchdog.Event{}})
			synctest.Wait()
		}
		s.Flush(time.Second)
		assert.Equal(t, time.Second, time.Since(began))

		close(release)
		require.NoError(t, s.Close(t.Context(), time.Minute))
		document, err := decode(storage.values[stateKey])
		require.NoError(t, err)
		assert.Equal(t, 100, document.Targets[0].Memory.Attempts)
		assert.Len(t, document.Events, 100)
	})
}

// FuzzStoredState checks that any accepted document can be used and stored again.
func FuzzStoredState(f *testing.F) {
	f.Add(version1(f))
	f.Add([]byte(`{"version":1,"targets":[{"id":"a","memory":{"attempts":-5,"permanent":true,"recent_faults":["0001-01-01T00:00:00Z"]}}]}`))
	f.Fuzz(func(t *testing.T, stored []byte) {
		document, err := decode(stored)
		if err != nil {
			return
		}
		for _, e := range document.Events {
			assert.NotEmpty(t, e.Sentence(), "%v at %v", e.Severity(), e.Time())
		}
		w := watchdog.New()
		defer w.Close()
		for i, target := range document.Targets {
			watched, err := w.Register(watchdog.Config{ID: strconv.Itoa(i), Memory: target.Memory})
			require.NoError(t, err)
			watched.Activity(1)
			assert.GreaterOrEqual(t, watched.Stats().Attempts, 0)
		}
		again, err := json.Marshal(document)
		require.NoError(t, err)
		_, err = decode(again)
		require.NoError(t, err)
	})
}
