package state

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// version1Files must open in every later release, and must not be changed. The first has every field of the format.
// The second was written by the release that used the format.
var version1Files = []string{"testdata/version1.json", "testdata/version1_released.json"}

// asVersion1 returns a store's state in format 1.
func asVersion1(t *testing.T, s *testStore) string {
	var events []*event.Event
	for _, uid := range s.Queue().UIDs() {
		events = append(events, s.Queue().Get(uid))
	}
	slices.SortFunc(events, func(a, b *event.Event) int { return int(a.Sequence) - int(b.Sequence) })
	targets := slices.SortedFunc(maps.Values(s.targets), func(a, b *Target) int { return strings.Compare(a.Scope+"\x00"+a.ID, b.Scope+"\x00"+b.ID) })
	encoded, err := json.Marshal(struct {
		header
		Events  []*event.Event    `json:"events"`
		Targets []*Target         `json:"targets"`
		Devices map[string]Device `json:"devices"`
	}{header{Version: 1, BootID: s.bootID, Sequence: s.Queue().Sequence(), KernelLog: s.KernelLog()}, events, targets, s.Devices()})
	require.NoError(t, err)
	return string(encoded)
}

func TestVersion1OpensWholeWhereverItsMigrationStops(t *testing.T) {
	for _, path := range version1Files {
		original := readFile(t, path)
		for writes, migrated := 0, false; !migrated; writes++ {
			require.Less(t, writes, 100)
			stored := newMemoryStorage(original)
			stored.FailWritesAfter(writes)
			first := open(t, stored, "boot-a")
			first.close()
			assert.JSONEq(t, string(original), asVersion1(t, first))
			migrated = len(first.problems.Current()) == 0

			stored = stored.AfterKill()
			open(t, stored, "boot-a").close()
			assert.Contains(t, string(stored.Values[headerKey]), `"version":2`)
			last := open(t, stored, "boot-a")
			assert.JSONEq(t, string(original), asVersion1(t, last))
			assert.Empty(t, last.problems.Current())
		}
	}
}

func TestVersion1WithADamagedRecordKeepsTheOthers(t *testing.T) {
	damaged := strings.Replace(string(readFile(t, version1Files[0])), `"kind": "permanent_failure"`, `"kind": "perm"`, 1)
	stored := newMemoryStorage([]byte(damaged))
	s := open(t, stored, "boot-a")
	s.close()
	assert.Equal(t, []string{"U8"}, s.Queue().UIDs())
	assert.Len(t, s.Targets(), 2)
	assert.Equal(t, []string{damaged}, stored.WithPrefix(setAsidePrefix))
}

func TestRecordsFromBeforeADowngradeAreNotUsed(t *testing.T) {
	stored := newMemoryStorage(readFile(t, version1Files[0]))
	open(t, stored, "boot-a").close()
	stored.Values[headerKey] = []byte(`{"version": 1, "boot_id": "boot-a"}`)
	open(t, stored, "boot-a").close()
	assert.Empty(t, stored.WithPrefix("record."))
}

// FuzzStoredState checks that any accepted state can be used and stored again.
func FuzzStoredState(f *testing.F) {
	f.Add(readFile(f, version1Files[0]), []byte{})
	f.Add([]byte(`{"version":2,"slots":1}`), []byte(`{"target":{"id":"a","memory":{"attempts":-5,"permanent":true,"recent_faults":["0001-01-01T00:00:00Z"]}}}`))
	f.Fuzz(func(t *testing.T, header, firstRecord []byte) {
		stored := newMemoryStorage(header)
		stored.Values[slotKey(0)] = firstRecord
		s := open(t, stored, "boot-a")
		for _, uid := range s.Queue().UIDs() {
			e := s.Queue().Get(uid)
			assert.NotEmpty(t, e.Sentence(), "%v at %v", e.Severity(), e.Time())
		}
		w := watchdog.New()
		defer w.Close()
		for i, target := range s.Targets() {
			watched, err := w.Register(watchdog.Config{ID: strconv.Itoa(i), Memory: target.Memory})
			require.NoError(t, err)
			watched.Activity(1)
			assert.GreaterOrEqual(t, watched.Stats().Attempts, 0)
		}
		s.close()
		assert.Equal(t, s.encoded(), open(t, stored, "boot-a").encoded())
	})
}
