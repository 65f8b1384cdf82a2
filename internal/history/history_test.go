package history

import (
	"bytes"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/collector/extension/xextension/storage"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/storagetest"
)

func TestAnEventHasTheContentOfItsLogRecord(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, nil)
		defer f.close()
		first := xid("GPU-a", "31")
		f.push(first)
		found := f.find(Query{}).Events
		require.Len(t, found, 1)
		assert.Equal(t, "device_health.device.error", found[0].Name)
		assert.Equal(t, client.SeverityWarn, found[0].Severity)
		assert.Equal(t, first.UID, found[0].UID)
		assert.WithinDuration(t, first.Error.Time, found[0].Time, 0)
		assert.Contains(t, string(found[0].Attributes), `"device_health.error.message":"`+first.Error.KernelLine+`"`)
		assert.NotContains(t, string(found[0].Attributes), "sequence")
	})
}

func TestEventsSurviveARestartWithStorageAndAReloadWithout(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, to := range []*storagetest.Memory{storagetest.New(), nil} {
			f := open(t, to)
			f.push(crash("", "a", ""))
			f.Push(crash("", "b", ""))
			f.close()
			if to == nil {
				f = openAs(t, f.settings.Receiver, nil)
			} else {
				f = open(t, to)
			}
			f.push(crash("", "c", ""))
			assert.Equal(t, []string{"Target a crashed.", "Target b crashed.", "Target c crashed."}, f.messages(client.EventQuery{}))
			f.close()
		}
	})
}

func TestFloodsDisplaceOnlyTheirOwnEvents(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		to := storagetest.New()
		f := open(t, to)
		defer f.close()
		f.push(failure(gpu("GPU-a", 0), "last night"), xid("GPU-a", "79"), crash("1001", "job", ""), crash("", "trainer", ""))
		storm, flooder := share{classErrors, "GPU-a 45"}, share{classUsers, "1002"}
		f.flood(storm, 125_000)
		assert.Greater(t, f.counts()[storm], 100_000)
		f.flood(flooder, 70_000)

		counts := f.counts()
		assert.InDelta(t, storedCapacity/2, counts[storm], 2000)
		assert.InDelta(t, storedCapacity/2, counts[flooder], 2000)
		assert.LessOrEqual(t, counts[storm]+counts[flooder], storedCapacity)
		assert.Len(t, f.messages(client.EventQuery{Until: time.Now().Add(-195500 * time.Millisecond)}), 4)
		assert.Len(t, to.Values, len(f.stored.blocks))
		assert.Less(t, len(to.Values), 130)

		var operations atomic.Int32
		to.SetBefore(func(*storage.Operation) error { operations.Add(1); return nil })
		f.push(xid("GPU-a", "48"))
		assert.EqualValues(t, 2, operations.Load(), "a write reads and replaces only the last block")
	})
}

func TestManyUsersTogetherDoNotDisplaceVerdicts(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, nil)
		defer f.close()
		f.flood(share{classVerdicts, "GPU-a"}, 1000)
		for user := range 100 {
			encoded := (&source{share: share{classUsers, strconv.Itoa(user)}}).encode()
			f.add(slices.Repeat([]record{{source: encoded, json: []byte(`{}`)}}, 200))
		}
		assert.Len(t, f.find(Query{EventQuery: client.EventQuery{Limit: memoryCapacity}, User: "1001"}).Events, 1000)
		assert.LessOrEqual(t, f.memory.size(), memoryCapacity)
	})
}

func TestEventsWaitInMemoryWhileStorageFailsOrHangs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		to := storagetest.New()
		f := open(t, to)
		defer f.close()
		f.push(crash("", "a", ""))

		to.SetBefore(func(*storage.Operation) error { return storagetest.ErrFull })
		f.push(crash("", "b", ""))
		found := f.find(Query{})
		assert.Equal(t, []string{"Target b crashed."}, messagesOf(found))
		assert.Equal(t, storagetest.ErrFull.Error(), found.Incomplete)
		assert.Len(t, f.problems.Current(), 1)

		hang := make(chan error)
		to.SetBefore(func(*storage.Operation) error { return <-hang })
		f.push(crash("", "c", ""))
		found = f.find(Query{})
		assert.Len(t, found.Events, 2)
		assert.Contains(t, found.Incomplete, "has not answered")

		close(hang)
		time.Sleep(time.Minute)
		assert.Empty(t, f.problems.Current())
		assert.Empty(t, f.memory)
		assert.Len(t, f.messages(client.EventQuery{}), 3)
	})
}

func TestStoredEventsComeFirstAfterALateLoadWithTheClockSetBack(t *testing.T) {
	to := storagetest.New()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		f := open(t, to)
		f.push(crash("", "a", ""))
		f.close()
	})
	synctest.Test(t, func(t *testing.T) {
		to.SetBefore(func(*storage.Operation) error { return storagetest.ErrFull })
		f := open(t, to)
		defer f.close()
		f.push(crash("", "b", ""))
		to.SetBefore(nil)
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"Target a crashed.", "Target b crashed."}, f.messages(client.EventQuery{}))
		assert.Equal(t, []string{"Target b crashed."}, f.messages(client.EventQuery{Limit: 1}))
	})
}

func TestADamagedBlockCostsOnlyItsOwnEvents(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		to := storagetest.New()
		f := open(t, to)
		defer f.close()
		f.flood(share{classErrors, "storm"}, 2000)
		f.push(crash("", "a", ""))
		require.NoError(t, to.Batch(t.Context(), storage.SetOperation(slotKey(0), s2.Encode(nil, bytes.Repeat([]byte{0xff}, 100)))))
		everything := Query{EventQuery: client.EventQuery{Since: time.Unix(0, 0)}}
		assert.Contains(t, f.find(everything).Incomplete, "damaged")

		f.push(crash("", "b", ""))
		found := f.find(everything)
		assert.Empty(t, found.Incomplete)
		assert.Subset(t, messagesOf(found), []string{"flood", "Target a crashed.", "Target b crashed."})
		assert.Contains(t, f.problems.Current()[0].Detail, "damaged")
	})
}

func TestTheLogHasSentencesAndIsBoundedForEachShare(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		f := open(t, nil)
		defer f.close()
		for range 30 {
			f.push(xid("GPU-a", "45"))
		}
		f.push(xid("GPU-a", "79"), crash("1001", "job", "one\nforged"))
		lines := f.logged.TakeAll()
		require.Len(t, lines, linesPerShare+2)
		assert.Equal(t, "Xid 79 (test) on GPU-a.", lines[linesPerShare].Message)
		assert.Contains(t, lines[linesPerShare].ContextMap()[kernelLineKey], "NVRM")
		assert.Equal(t, "Target job of user 1001 crashed: one?forged.", lines[linesPerShare+1].Message)

		time.Sleep(logPeriod)
		f.push(xid("GPU-a", "45"))
		lines = f.logged.TakeAll()
		require.Len(t, lines, 2)
		assert.EqualValues(t, 30-linesPerShare, lines[0].ContextMap()["not_logged"])
	})
}
