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
	// sendGap follows each batch, so that the repeats in a storm have time to fold.
	sendGap = 20 * time.Millisecond
	// The waits after a refusal.
	firstRetry = 50 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// Queue hands events to a consumer until it accepts them or refuses them for good.
type Queue struct {
	send    func(context.Context, []*Event) error
	settled func()
	logger  *zap.Logger

	mu      sync.Mutex
	backlog backlog

	pushed, closing, done chan struct{}
	cancel                context.CancelFunc
}

// Pending is what a queue has yet to deliver, for another to carry on from.
type Pending struct {
	// Sequence is the last that was given out.
	Sequence uint64  `json:"sequence"`
	Events   []Event `json:"events,omitempty"`
}

// NewQueue returns a queue that holds some events, and delivers none until it is started.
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

// Start begins to deliver. It calls settled after each batch has left the queue.
func (q *Queue) Start(send func(context.Context, []*Event) error, settled func()) {
	var ctx context.Context
	ctx, q.cancel = context.WithCancel(context.Background())
	q.send, q.settled = send, settled
	go q.run(ctx)
}

// Pending returns a copy of what has yet to be delivered.
func (q *Queue) Pending() Pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	pending := Pending{Sequence: q.backlog.sequence, Events: make([]Event, len(q.backlog.events))}
	for i, e := range q.backlog.events {
		pending.Events[i] = *e
	}
	return pending
}

// Push takes over an event. It never blocks.
func (q *Queue) Push(event *Event) {
	q.mu.Lock()
	q.backlog.add(event, time.Now())
	q.mu.Unlock()
	select {
	case q.pushed <- struct{}{}:
	default:
	}
}

// Dropped counts the events that the consumer refused for good or that did not fit.
func (q *Queue) Dropped() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog.dropped
}

// Close delivers what it can before the context ends.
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
	var retry time.Duration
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

		retry = q.settle(q.send(ctx, batch), retry)
		select {
		case <-time.After(max(retry, sendGap)):
		case <-q.closingUnless(closing):
			closing = true
		case <-ctx.Done():
		}
	}
}

// closingUnless lets Close cut one wait short, and not all that follow.
func (q *Queue) closingUnless(seen bool) <-chan struct{} {
	if seen {
		return nil
	}
	return q.closing
}

// settle takes the consumer's answer, and returns how long to wait before offering the batch again.
func (q *Queue) settle(err error, waited time.Duration) time.Duration {
	if err != nil && !consumererror.IsPermanent(err) {
		if waited == 0 {
			q.logger.Warn("The logs pipeline refuses events; they are kept and offered again", zap.Error(err))
		}
		return min(max(2*waited, firstRetry), lastRetry)
	}
	if err != nil {
		q.logger.Error("The logs pipeline refused events for good; they are dropped", zap.Error(err))
	}
	defer q.settled()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.removeOffered(err != nil)
	return 0
}
