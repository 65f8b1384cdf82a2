package event

import (
	"context"
	"errors"
	"slices"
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
		p.Queue = NewQueue(zap.New(core))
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
		assert.Less(t, len(p.offered), 3*1250, "the retries must back off")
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

		next := &pipeline{Queue: NewQueue(zap.NewNop())}
		next.Restore(p.Sequence(), []*Event{p.Get(p.UIDs()[0])})
		next.Push(xidEvent("13"))
		next.Start(next.consume, func() {})
		next.close()
		require.Len(t, next.accepted, 2, "a new error must not be merged into an event that the consumer may have received")
		assert.Equal(t, p.offered[0], next.accepted[0])
		assert.EqualValues(t, 2, next.accepted[1].Sequence)
	})
}

func TestRejectionOfAUsersEventDoesNotDropADevicesEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pipeline{Queue: NewQueue(zap.NewNop())}
		p.Push(userEvent("1000"))
		p.Push(xidEvent("48"))
		p.Start(func(ctx context.Context, events []*Event) error {
			if slices.ContainsFunc(events, (*Event).FromUser) {
				return consumererror.NewPermanent(errors.New("too large"))
			}
			return p.consume(ctx, events)
		}, func() {})
		p.close()
		require.Len(t, p.accepted, 1)
		assert.NotNil(t, p.accepted[0].Error)
		assert.EqualValues(t, 1, p.Dropped())
	})
}
