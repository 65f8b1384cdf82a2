package event

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/writeback"
)

const (
	// BatchSize is the largest number of events that are sent together.
	BatchSize = 256
	// batchInterval is the wait after each batch. During a burst of errors, it gives equal errors time to be merged.
	batchInterval = 20 * time.Millisecond
	// The delay before a rejected batch is sent again doubles from minRetryDelay to maxRetryDelay.
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 3 * time.Second
)

// Queue sends events to a consumer, and retries until the consumer accepts them or returns a permanent error.
type Queue struct {
	send           func(context.Context, []*Event) error
	onBatchRemoved func()
	logger         *zap.Logger

	mu      sync.Mutex
	backlog *backlog

	pushed, closing, done chan struct{}
	cancel                context.CancelFunc
}

// NewQueue returns an empty queue. It delivers nothing until Start is called.
func NewQueue(logger *zap.Logger) *Queue {
	return &Queue{logger: logger, backlog: newBacklog(), pushed: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
}

// Start begins to deliver. It calls onBatchRemoved after each batch has left the queue.
func (q *Queue) Start(send func(context.Context, []*Event) error, onBatchRemoved func()) {
	var ctx context.Context
	ctx, q.cancel = context.WithCancel(context.Background())
	q.send = send
	q.onBatchRemoved = onBatchRemoved
	go q.run(ctx)
}

// Push adds an event and takes ownership of it. It never blocks.
func (q *Queue) Push(event *Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.add(event, time.Now())
	writeback.Signal(q.pushed)
}

// Restore adds the undelivered events of an earlier queue, and continues after its last sequence number.
func (q *Queue) Restore(sequence uint64, events []*Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.restore(sequence, events)
	writeback.Signal(q.pushed)
}

// TakeChanged returns the UIDs of the events that were added, changed or removed since the last call.
func (q *Queue) TakeChanged() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	changed := slices.Collect(maps.Keys(q.backlog.changed))
	q.backlog.changed = writeback.Changes[string]{}
	return changed
}

// UIDs returns the UID of every undelivered event.
func (q *Queue) UIDs() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Keys(q.backlog.byUID))
}

// Get returns a copy of an undelivered event, or nil.
func (q *Queue) Get(uid string) *Event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e := q.backlog.byUID[uid]; e != nil {
		return new(*e)
	}
	return nil
}

// Sequence returns the last sequence number that was used.
func (q *Queue) Sequence() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog.sequence
}

// Dropped counts the events that the consumer rejected permanently or that did not fit in the queue.
func (q *Queue) Dropped() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog.dropped
}

// Close delivers the remaining events until the context ends, and then stops the queue.
func (q *Queue) Close(ctx context.Context) {
	if q.cancel == nil {
		return
	}
	close(q.closing)
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	q.cancel()
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.done)
	var retryDelay time.Duration
	for closing := false; ctx.Err() == nil; {
		q.mu.Lock()
		batch := q.backlog.offer(BatchSize)
		q.mu.Unlock()
		if len(batch) == 0 {
			if closing {
				return
			}
			select {
			case <-q.pushed:
			case <-q.closing:
				closing = true
			}
			continue
		}

		retryDelay = q.handleSendResult(len(batch), q.send(ctx, batch), retryDelay)
		select {
		case <-time.After(max(retryDelay, batchInterval)):
		case <-q.closingUnless(closing):
			closing = true
		case <-ctx.Done():
		}
	}
}

// closingUnless returns the closing channel, or nil if it was already received from. Close thus interrupts only one wait.
func (q *Queue) closingUnless(alreadyClosing bool) <-chan struct{} {
	if alreadyClosing {
		return nil
	}
	return q.closing
}

// handleSendResult returns the delay before the batch is sent again, or 0 if the batch has left the queue.
func (q *Queue) handleSendResult(sent int, err error, previousDelay time.Duration) time.Duration {
	if err != nil && !consumererror.IsPermanent(err) {
		if previousDelay == 0 {
			q.logger.Warn("The logs pipeline rejected events; they are kept and will be sent again", zap.Error(err))
		}
		return min(max(2*previousDelay, minRetryDelay), maxRetryDelay)
	}
	if err != nil {
		q.logger.Error("The logs pipeline rejected events permanently; they are dropped", zap.Error(err))
	}
	defer q.onBatchRemoved()
	q.mu.Lock()
	defer q.mu.Unlock()
	if err == nil {
		q.backlog.removeAccepted(sent)
	} else {
		q.backlog.removeRejected(sent)
	}
	return 0
}
