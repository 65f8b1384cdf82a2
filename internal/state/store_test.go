package state

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/storagetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

func TestRebootEndsTheJobsAndKeepsTheDecisions(t *testing.T) {
	stored := newMemoryStorage(readFile(t, "testdata/version1.json"))
	open(t, stored, "boot-a").close()
	s := open(t, stored, "boot-b")
	targets := s.Targets()
	require.Len(t, targets, 1)
	assert.Equal(t, []bool{true, true, false}, []bool{targets[0].Memory.Permanent, targets[0].Memory.Breaker.Tripped, targets[0].Running})
	assert.Len(t, s.Queue().UIDs(), 2)
	remembered := s.Devices()["GPU-1"]
	assert.Equal(t, health.PersistentState{LinksUp: 18, Width: 16, Accepted: true}, remembered.Health, "links and lanes stay, and faults do not")
	assert.Zero(t, remembered.Announced)
	assert.Zero(t, s.KernelLog())
	s.close()
	assert.Len(t, stored.WithPrefix("record."), 4)
}

func TestRebootClearsIdleAndQuietSettings(t *testing.T) {
	stored := `{"version": 1, "boot_id": "boot-a", "targets": [
		{"id": "job", "process": {"pid": 7, "start": 1}, "memory": {"idle": true, "quiet_until": "2100-01-01T00:00:00Z"}}]}`
	assert.Equal(t, []Target{{Key: Key{ID: "job"}}}, open(t, newMemoryStorage([]byte(stored)), "boot-b").Targets())
}

func TestDamagedValueIsSetAsideAndLosesNoOther(t *testing.T) {
	original := newMemoryStorage(nil)
	s := open(t, original, "boot-a")
	s.failJobs("job", 3)
	s.failGPU()
	s.close()
	for key := range original.Values {
		kept := len(s.encoded())
		if key != headerKey {
			kept--
		}
		for _, damaged := range []string{`{"targ`, `{}`, `{"event": {}}`, "\x00\x00"} {
			stored := original.AfterKill()
			stored.Values[key] = []byte(damaged)
			after := open(t, stored, "boot-a")
			after.close()
			assert.Len(t, after.encoded(), kept, key)
			assert.Equal(t, []string{damaged}, stored.WithPrefix(setAsidePrefix))
			assert.Len(t, after.problems.Current(), 1)
			assert.Empty(t, open(t, stored, "boot-a").problems.Current())
		}
	}
}

func TestNewerFormatIsSetAside(t *testing.T) {
	stored := newMemoryStorage([]byte(`{"version": 3}`))
	stored.Values[slotKey(0)] = []byte(`{"target": {"id": "a"}}`)
	s := open(t, stored, "boot-a")
	s.close()
	assert.Empty(t, s.Targets())
	assert.ElementsMatch(t, []string{`{"version": 3}`, `{"target": {"id": "a"}}`}, stored.WithPrefix(setAsidePrefix))
	assert.Contains(t, s.problems.Current()[0].Detail, "newer release")
}

func TestStateThatCannotBeSetAsideIsNotOverwritten(t *testing.T) {
	stored := newMemoryStorage([]byte("garbage"))
	stored.SetBefore(func(o *storage.Operation) error {
		if o.Type == storage.Set && o.Key != headerKey {
			return storagetest.ErrFull
		}
		return nil
	})
	open(t, stored, "boot-a").close()
	assert.Equal(t, []string{"garbage"}, stored.WithPrefix(""))
}

func TestNothingIsLostToAFullDisk(t *testing.T) {
	for name, next := range map[string]func(*testStore, *storagetest.Memory) *testStore{
		"freed, then killed": func(s *testStore, stored *storagetest.Memory) *testStore {
			stored.SetBefore(nil)
			time.Sleep(5 * time.Second)
			assert.Empty(t, s.problems.Current())
			return open(s.tb, stored.AfterKill(), "boot-a")
		},
		"freed, then stopped at once": func(s *testStore, stored *storagetest.Memory) *testStore {
			stored.SetBefore(nil)
			s.close()
			return open(s.tb, stored, "boot-a")
		},
		"reloaded, then freed": func(s *testStore, stored *storagetest.Memory) *testStore {
			s = s.reload().reload()
			stored.SetBefore(nil)
			s.close()
			return open(s.tb, stored, "boot-a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stored := newMemoryStorage(nil)
				s := open(t, stored, "boot-a")
				s.failJobs("early", 2)
				s.Flush(time.Second)
				stored.FailWritesAfter(0)
				s.Delete(Key{Scope: "1000", ID: "early0"})
				s.failJobs("job", 30)
				s.failGPU()
				time.Sleep(time.Minute)
				assert.Len(t, s.problems.Current(), 1)
				assert.Equal(t, s.encoded(), next(s, stored).encoded())
			})
		})
	}
}

func TestHungDiskDoesNotBlockCallersOrAReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := newMemoryStorage(nil)
		s := open(t, stored, "boot-a")
		s.Flush(time.Second)
		release := make(chan struct{})
		stored.SetBefore(func(*storage.Operation) error { <-release; return storagetest.ErrFull })
		began := time.Now()
		s.failJobs("job", 100)
		s.Flush(time.Minute)
		reloaded := s.reload()
		assert.Equal(t, time.Minute, time.Since(began))
		close(release)
		synctest.Wait()
		stored.SetBefore(nil)
		reloaded.close()
		assert.Equal(t, s.encoded(), open(t, stored, "boot-a").encoded())
	})
}

func TestStateThatIsUnreadableAtTheStartIsAddedLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := newMemoryStorage(nil)
		s := open(t, stored, "boot-a")
		s.failJobs("old", 2)
		s.close()
		release := make(chan struct{})
		stored.SetBefore(func(*storage.Operation) error { <-release; return nil })

		began := time.Now()
		s = open(t, stored, "boot-a")
		assert.Equal(t, writeback.HangTimeout, time.Since(began))
		s.failJobs("new", 3)
		close(release)
		s.close()
		s = open(t, stored, "boot-a")
		assert.Len(t, s.Targets(), 5)
		assert.Len(t, s.Queue().UIDs(), 5)
	})
}

func TestRecordsThatStorageLostAreWrittenAgain(t *testing.T) {
	stored := newMemoryStorage(nil)
	s := open(t, stored, "boot-a")
	s.failJobs("job", 3)
	s.Flush(time.Minute)
	stored.SetBefore(func(*storage.Operation) error {
		stored.SetBefore(nil)
		clear(stored.Values)
		return writeback.ErrRecordsLost
	})
	s.close()
	assert.Equal(t, s.encoded(), open(t, stored, "boot-a").encoded())
}

func TestBatchIsStoredWithItsSequenceNumbersBeforeItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := newMemoryStorage(nil)
		s := open(t, stored, "boot-a")
		batches := 0
		s.StartDelivery(func(_ context.Context, batch []*event.Event) error {
			batches++
			for _, e := range batch {
				assert.Contains(t, stored.WithPrefix("record."), toJSON(t, &record{Event: e}))
			}
			return nil
		})
		for i := range 200 {
			s.failJobs(fmt.Sprint(i), 1)
			s.Delete(Key{Scope: "1000", ID: fmt.Sprint(i, "0")})
			time.Sleep(50 * time.Millisecond)
		}
		s.Queue().Close(t.Context())
		s.close()
		assert.Greater(t, batches, 50)
		assert.Empty(t, stored.WithPrefix("record."))
		assert.EqualValues(t, 200, open(t, stored, "boot-a").Queue().Sequence())
	})
}

func TestAnEventCostsTheSameBehindABacklog(t *testing.T) {
	bytesForOneJob := func(backlog int) (written int) {
		synctest.Test(t, func(t *testing.T) {
			stored := newMemoryStorage(nil)
			s := open(t, stored, "boot-a")
			s.StartDelivery(func(context.Context, []*event.Event) error { return errors.New("the backend is down") })
			s.failJobs("old", backlog)
			time.Sleep(time.Minute)
			synctest.Wait()
			before := stored.WrittenBytes
			s.failJobs("new", 1)
			time.Sleep(time.Minute)
			stopped, cancel := context.WithCancel(t.Context())
			cancel()
			s.Queue().Close(stopped)
			s.close()
			written = stored.WrittenBytes - before
		})
		return written
	}
	assert.Less(t, bytesForOneJob(1000), 2*bytesForOneJob(0))
}
