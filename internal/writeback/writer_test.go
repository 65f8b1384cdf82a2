package writeback

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

func start(write func() error) (*Writer, *problem.List) {
	problems := problem.NewList(zap.NewNop())
	return Start(Settings{Write: write, Release: func() {}, Subject: "state", Problems: problems}), problems
}

func TestLowPriorityWritesAreLimitedAndDoNotDelayOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes atomic.Int64
		w, _ := start(func() error { writes.Add(1); return nil })
		defer w.Close(time.Second)
		for range 60_000 {
			w.Schedule(Low)
			time.Sleep(time.Millisecond)
		}
		assert.InDelta(t, lowBurst+300, writes.Load(), 2)

		before := writes.Load()
		w.Schedule(High)
		time.Sleep(highInterval)
		synctest.Wait()
		assert.Greater(t, writes.Load(), before)
	})
}

func TestFailedWriteIsRetriedWithBackoffAndAtClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes atomic.Int64
		var full atomic.Bool
		w, problems := start(func() error {
			writes.Add(1)
			if full.Load() {
				return errors.New("no space left")
			}
			return nil
		})
		fail := func() {
			full.Store(true)
			w.Schedule(Immediate)
			time.Sleep(time.Minute)
			require.Len(t, problems.Current(), 1)
			assert.Contains(t, problems.Current()[0].Detail, "no space left")
			full.Store(false)
		}
		fail()
		assert.InDelta(t, 24, writes.Load(), 1)
		time.Sleep(maxRetryDelay)
		assert.Empty(t, problems.Current())

		fail()
		assert.True(t, w.Close(time.Second))
		assert.Empty(t, problems.Current())
	})
}

func TestHungWriteIsReportedAndDelaysCallersOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		w, problems := start(func() error { <-release; return nil })
		began := time.Now()
		for range 3 {
			w.Schedule(Low)
			w.Flush(Immediate, HangTimeout)
		}
		assert.False(t, w.Close(HangTimeout))
		assert.Equal(t, HangTimeout, time.Since(began))
		synctest.Wait()
		assert.Len(t, problems.Current(), 1)
		close(release)
		synctest.Wait()
		assert.Empty(t, problems.Current())
	})
}
