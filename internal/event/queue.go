package event

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"
)

const (
	capacity  = 10_000
	batchSize = 256
	// batchInterval is the wait after each batch. During a burst of errors, it gives equal errors time to be merged.
	batchInterval = 20 * time.Millisecond
	// The delay before a rejected batch is sent again doubles from minRetryDelay to maxRetryDelay.
	minRetryDelay = 50 * time.Millisecond
	maxRetryDelay = 5 * time.Second
)

// Queue sends events to a consumer, and retries until the consumer accepts them or returns a permanent error.
type Queue struct {
	send           func(context.Context, []*Event) error
	onBatchRemoved func()
	logger         *zap.Logger

	mu      sync.Mutex
	backlog backlog

	pushed, closing, done chan struct{}
	cancel                context.CancelFunc
}

// Pending holds a queue's undelivered events, so that a new queue can deliver them.
type Pending struct {
	// Sequence is the last sequence number that was assigned.
	Sequence uint64  `json:"sequence"`
	Events   []Event `json:"events,omitempty"`
}

// NewQueue returns a queue that holds the pending events. It delivers nothing until Start is called.
func NewQueue(pending Pending, logger *zap.Logger) *Queue {
	q := &Queue{
		logger: logger, backlog: backlog{capacity: capacity, sequence: pending.Sequence},
		pushed: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	for i := range pending.Events {
		q.backlog.events = append(q.backlog.events, &pending.Events[i])
	}
	return q
}

// Start begins to deliver. It calls onBatchRemoved after each batch has left the queue.
func (q *Queue) Start(send func(context.Context, []*Event) error, onBatchRemoved func()) {
	var ctx context.Context
	ctx, q.cancel = context.WithCancel(context.Background())
	q.send = send
	q.onBatchRemoved = onBatchRemoved
	go q.run(ctx)
}

// Pending returns a copy of the undelivered events.
func (q *Queue) Pending() Pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	pending := Pending{Sequence: q.backlog.sequence, Events: make([]Event, len(q.backlog.events))}
	for i, e := range q.backlog.events {
		pending.Events[i] = *e
	}
	return pending
}

// Push adds an event and takes ownership of it. It never blocks.
func (q *Queue) Push(event *Event) {
	q.mu.Lock()
	q.backlog.add(event, time.Now())
	q.mu.Unlock()
	select {
	case q.pushed <- struct{}{}:
	default:
	}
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
		batch := q.backlog.offer(batchSize)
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

		retryDelay = q.handleSendResult(q.send(ctx, batch), retryDelay)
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
func (q *Queue) handleSendResult(err error, previousDelay time.Duration) time.Duration {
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
	q.backlog.removeOffered(err != nil)
	return 0
}
