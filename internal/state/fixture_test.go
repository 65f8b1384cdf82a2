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
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var errFull = errors.New("no space left")

// memoryStorage is a storage extension and its client. It has no transactions, and cannot list its keys.
type memoryStorage struct {
	storage.Client
	component.StartFunc
	component.ShutdownFunc

	mu     sync.Mutex
	values map[string][]byte
	// before may block an operation, or fail it and the rest of its batch.
	before       func(*storage.Operation) error
	writtenBytes int
}

func newMemoryStorage(header []byte) *memoryStorage {
	return &memoryStorage{values: map[string][]byte{headerKey: header}}
}

func (m *memoryStorage) GetClient(context.Context, component.Kind, component.ID, string) (storage.Client, error) {
	return m, nil
}

func (m *memoryStorage) Get(ctx context.Context, key string) ([]byte, error) {
	get := storage.GetOperation(key)
	err := m.Batch(ctx, get)
	return get.Value, err
}

func (m *memoryStorage) Batch(_ context.Context, operations ...*storage.Operation) error {
	m.mu.Lock()
	before := m.before
	m.mu.Unlock()
	for _, o := range operations {
		if before != nil {
			if err := before(o); err != nil {
				return err
			}
		}
		m.apply(o)
	}
	return nil
}

func (m *memoryStorage) apply(o *storage.Operation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch o.Type {
	case storage.Get:
		o.Value = m.values[o.Key]
	case storage.Set:
		m.values[o.Key] = o.Value
		m.writtenBytes += len(o.Value)
	case storage.Delete:
		delete(m.values, o.Key)
	}
}

func (*memoryStorage) Close(context.Context) error { return nil }

func (m *memoryStorage) setBefore(before func(*storage.Operation) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.before = before
}

// failWritesAfter fails every write after the given number.
func (m *memoryStorage) failWritesAfter(allowed int) {
	m.setBefore(func(o *storage.Operation) error {
		if o.Type == storage.Get {
			return nil
		}
		allowed--
		if allowed < 0 {
			return errFull
		}
		return nil
	})
}

// afterKill returns a copy of what is stored now.
func (m *memoryStorage) afterKill() *memoryStorage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &memoryStorage{values: maps.Clone(m.values)}
}

func (m *memoryStorage) withPrefix(prefix string) (values []string) {
	for key, value := range m.afterKill().values {
		if strings.HasPrefix(key, prefix) {
			values = append(values, string(value))
		}
	}
	return values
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
