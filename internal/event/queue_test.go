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

func xid(code string) *Event { return &Event{Error: &device.Error{DeviceID: "GPU-0", Code: code}} }

func ofKind(kind watchdog.EventKind) *Event { return &Event{Watchdog: &watchdog.Event{Kind: kind}} }

// pipeline is a consumer that answers as it is told to.
type pipeline struct {
	*Queue
	log *observer.ObservedLogs

	mu                sync.Mutex
	answer            error
	offered, accepted []Event
}

func withPipeline(t *testing.T, answer error, test func(*testing.T, *pipeline)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		core, log := observer.New(zap.WarnLevel)
		p := &pipeline{answer: answer, log: log}
		p.Queue = NewQueue(Pending{}, zap.New(core))
		p.Start(p.consume, func() {})
		test(t, p)
	})
}

func (p *pipeline) consume(_ context.Context, events []*Event) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range events {
		if p.offered = append(p.offered, *e); p.answer == nil {
			p.accepted = append(p.accepted, *e)
		}
	}
	return p.answer
}

func (p *pipeline) accept() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.answer = nil
}

func (p *pipeline) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	p.Close(ctx)
	synctest.Wait()
}

func TestEventLeavesAtOnce(t *testing.T) {
	withPipeline(t, nil, func(t *testing.T, p *pipeline) {
		p.Push(xid("79"))
		synctest.Wait()
		assert.Len(t, p.accepted, 1)
		p.close()
	})
}

func TestRefusedEventsAreOfferedAgainInOrderAndUnchanged(t *testing.T) {
	withPipeline(t, errors.New("busy"), func(t *testing.T, p *pipeline) {
		p.Push(xid("45"))
		synctest.Wait()
		p.Push(ofKind(watchdog.EventFault))
		for range 3 {
			p.Push(xid("45"))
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
		assert.Less(t, len(p.offered), 3*750, "it backs off")
		assert.Equal(t, 1, p.log.Len())
		assert.Zero(t, p.Dropped())
	})
}

func TestEventsRefusedForGoodAreCounted(t *testing.T) {
	withPipeline(t, consumererror.NewPermanent(errors.New("never")), func(t *testing.T, p *pipeline) {
		p.Push(xid("13"))
		time.Sleep(time.Minute)
		p.close()
		assert.Len(t, p.offered, 1)
		assert.EqualValues(t, 1, p.Dropped())
	})
}

func TestAnotherQueueCarriesOnWithWhatWasNotDelivered(t *testing.T) {
	withPipeline(t, errors.New("busy"), func(t *testing.T, p *pipeline) {
		p.Push(xid("13"))
		p.close()

		next := &pipeline{Queue: NewQueue(p.Pending(), zap.NewNop())}
		next.Push(xid("13"))
		next.Start(next.consume, func() {})
		next.close()
		require.Len(t, next.accepted, 2, "what may have been seen takes no more repeats")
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
	permanent := func() *Event { return ofKind(watchdog.EventPermanentFailure) }
	assert.Equal(t, []uint64{1, 2, 3}, add(permanent(), ofKind(watchdog.EventFault), xid("45"), xid("45")))
	assert.Equal(t, []uint64{1, 2, 4}, add(permanent()))
	assert.EqualValues(t, 2, b.dropped, "a folded event is all that it stands for")
	assert.Equal(t, []uint64{1, 2, 4}, add(xid("45")))
	assert.Equal(t, []uint64{1, 4, 6}, add(permanent(), ofKind(watchdog.EventRecovery)))
	b.offer(1)
	assert.Equal(t, []uint64{1, 6, 8}, add(permanent()), "what the consumer may have seen stays")
}
