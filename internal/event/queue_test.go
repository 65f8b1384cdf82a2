package event

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func xidEvent(code string) *Event { return &Event{Error: &device.Error{DeviceID: "GPU-0", Code: code}} }

func watchdogEvent(kind watchdog.EventKind) *Event {
	return &Event{Watchdog: &watchdog.Event{Kind: kind}}
}

// pipeline is a queue with a fake consumer, which returns result for every batch.
type pipeline struct {
	*Queue
	log *observer.ObservedLogs

	mu                sync.Mutex
	result            error
	offered, accepted []Event
}

func withPipeline(t *testing.T, result error, test func(*testing.T, *pipeline)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		core, log := observer.New(zap.WarnLevel)
		p := &pipeline{result: result, log: log}
		p.Queue = NewQueue(Pending{}, zap.New(core))
		p.Start(p.consume, func() {})
		test(t, p)
	})
}

func (p *pipeline) consume(_ context.Context, events []*Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range events {
		p.offered = append(p.offered, *e)
		if p.result == nil {
			p.accepted = append(p.accepted, *e)
		}
	}
	return p.result
}

func (p *pipeline) accept() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result = nil
}

func (p *pipeline) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	p.Close(ctx)
	synctest.Wait()
}

func TestEventIsSentImmediately(t *testing.T) {
	withPipeline(t, nil, func(t *testing.T, p *pipeline) {
		p.Push(xidEvent("79"))
		synctest.Wait()
		assert.Len(t, p.accepted, 1)
		p.close()
	})
}

func TestRejectedEventsAreSentAgainInOrderAndUnchanged(t *testing.T) {
	withPipeline(t, errors.New("busy"), func(t *testing.T, p *pipeline) {
		p.Push(xidEvent("45"))
		synctest.Wait()
		p.Push(watchdogEvent(watchdog.EventFault))
		for range 3 {
			p.Push(xidEvent("45"))
		}
		time.Sleep(time.Hour)
		p.accept()
		p.close()

		require.Len(t, p.accepted, 3)
		for i, count := range []int{1, 1, 3} {
			assert.EqualValues(t, i+1, p.accepted[i].Sequence)
			assert.Equal(t, count, p.accepted[i].Count)
		}
		for _, e := range p.offered {
			assert.Equal(t, p.accepted[e.Sequence-1], e)
		}
		assert.Less(t, len(p.offered), 3*750, "the retries must back off")
		assert.Equal(t, 1, p.log.Len())
		assert.Zero(t, p.Dropped())
	})
}

func TestPermanentlyRejectedEventsAreCountedAsDropped(t *testing.T) {
	withPipeline(t, consumererror.NewPermanent(errors.New("never")), func(t *testing.T, p *pipeline) {
		p.Push(xidEvent("13"))
		time.Sleep(time.Minute)
		p.close()
		assert.Len(t, p.offered, 1)
		assert.EqualValues(t, 1, p.Dropped())
	})
}

func TestNewQueueDeliversPendingEvents(t *testing.T) {
	withPipeline(t, errors.New("busy"), func(t *testing.T, p *pipeline) {
		p.Push(xidEvent("13"))
		p.close()

		next := &pipeline{Queue: NewQueue(p.Pending(), zap.NewNop())}
		next.Push(xidEvent("13"))
		next.Start(next.consume, func() {})
		next.close()
		require.Len(t, next.accepted, 2, "a new error must not be merged into an event that the consumer may have received")
		assert.Equal(t, p.offered[0], next.accepted[0])
		assert.EqualValues(t, 2, next.accepted[1].Sequence)
	})
}

func TestFullBacklogDropsPermanentFailuresLast(t *testing.T) {
	b := backlog{capacity: 3}
	add := func(events ...*Event) (sequences []uint64) {
		for _, e := range events {
			b.add(e, time.Time{})
		}
		for _, e := range b.events {
			sequences = append(sequences, e.Sequence)
		}
		return sequences
	}
	permanent := func() *Event { return watchdogEvent(watchdog.EventPermanentFailure) }
	assert.Equal(t, []uint64{1, 2, 3}, add(permanent(), watchdogEvent(watchdog.EventFault), xidEvent("45"), xidEvent("45")))
	assert.Equal(t, []uint64{1, 2, 4}, add(permanent()))
	assert.EqualValues(t, 2, b.dropped, "a dropped event must count all the errors that were merged into it")
	assert.Equal(t, []uint64{1, 2, 4}, add(xidEvent("45")))
	assert.Equal(t, []uint64{1, 4, 6}, add(permanent(), watchdogEvent(watchdog.EventRecovery)))
	b.offer(1)
	assert.Equal(t, []uint64{1, 6, 8}, add(permanent()), "an event that the consumer may have received must not be dropped")
}
