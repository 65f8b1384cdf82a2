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
	send   func(context.Context, []*Event) error
	logger *zap.Logger

	mu      sync.Mutex
	backlog backlog

	pushed, closing, done chan struct{}
	cancel                context.CancelFunc
}

// NewQueue returns a running queue, which the caller must close.
func NewQueue(send func(context.Context, []*Event) error, logger *zap.Logger) *Queue {
	ctx, cancel := context.WithCancel(context.Background())
	q := &Queue{
		send: send, logger: logger, backlog: backlog{capacity: capacity}, cancel: cancel,
		pushed: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	go q.run(ctx)
	return q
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
	close(q.closing)
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	q.cancel()
	q.mu.Lock()
	defer q.mu.Unlock()
	if left := len(q.backlog.events); left > 0 {
		q.logger.Error("Events were not delivered before shutdown", zap.Int("events", left))
	}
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
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlog.removeOffered(err != nil)
	return 0
}
