package api

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

const (
	// How many answers of one route are sent at the same time.
	answersPerUser, answersOfAllUsers, answersOfAdmins = 1, 16, 4
	// How many requests of one route may be waiting or being answered. A user who has none may always add one.
	requestsPerUser, requestsOfAllUsers = 64, 128

	// A client must take each chunk of an answer within chunkTimeout, and all of it within answerTimeout.
	chunkSize     = 16 << 10
	chunkTimeout  = 2 * time.Second
	answerTimeout = 30 * time.Second
	// turnTimeout is how long a request waits for its turn. It outlasts a client that does not read.
	turnTimeout = chunkTimeout + time.Second
)

// listing serves a route with a large answer. Requests take turns, which limits the memory and the CPU that their answers use.
type listing struct {
	registry *supervisor.Registry
	write    func(io.Writer) error

	users, admins slots

	mu       sync.Mutex
	byCaller map[supervisor.Caller]*callerSlots
	// userRequests is the sum of the requests of all callers who are not administrators.
	userRequests int
}

// slots is a semaphore.
type slots chan struct{}

type callerSlots struct {
	// needed lists the semaphores of which an answer takes one slot each.
	needed []slots
	// requests counts the requests that have their slots or wait for them.
	requests int
}

func newListing(registry *supervisor.Registry, write func(io.Writer) error) *listing {
	return &listing{
		registry: registry, write: write,
		users: make(slots, answersOfAllUsers), admins: make(slots, answersOfAdmins), byCaller: map[supervisor.Caller]*callerSlots{},
	}
}

func (l *listing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := decode(r.Body, &empty{}); err != nil {
		writeError(w, statusOf(err), err.Error())
		return
	}
	l.inTurn(w, r, func() { writeAnswer(w, l.write) })
}

// inTurn calls answer when it is the request's turn, or refuses the request.
func (l *listing) inTurn(w http.ResponseWriter, r *http.Request, answer func()) {
	caller := r.Context().Value(callerKey{}).(supervisor.Caller)
	needed, mayWait := l.enter(caller)
	defer l.leave(caller)
	waiting, cancel := context.WithTimeout(r.Context(), turnTimeout)
	defer cancel()
	answered := mayWait && withSlots(waiting, needed, answer)
	if !answered && r.Context().Err() == nil {
		writeError(w, http.StatusTooManyRequests, l.refusal(caller).Error())
	}
}

// withSlots runs a function while it holds a slot of each semaphore. It reports false if the context ends first.
func withSlots(ctx context.Context, needed []slots, run func()) bool {
	if len(needed) == 0 {
		run()
		return true
	}
	select {
	case needed[0] <- struct{}{}:
		defer func() { <-needed[0] }()
		return withSlots(ctx, needed[1:], run)
	case <-ctx.Done():
		return false
	}
}

func writeAnswer(w http.ResponseWriter, write func(io.Writer) error) {
	w.Header().Set("Content-Type", "application/json")
	buffered := bufio.NewWriterSize(&chunkWriter{to: w, deadline: time.Now().Add(answerTimeout)}, chunkSize)
	if write(buffered) != nil || buffered.Flush() != nil {
		// This closes the connection, so that the client cannot take a part of the answer for all of it.
		panic(http.ErrAbortHandler)
	}
}

func (l *listing) refusal(caller supervisor.Caller) error {
	return l.registry.ListRefusal(&supervisor.Refusal{
		Kind: client.ProblemUserLimit, Subject: fmt.Sprint("answers for user ", caller.UID),
		Detail: "too many requests are waiting for a list of devices, targets or events: ask less often, and read each answer at once",
	})
}

// enter counts a request. Call leave afterwards, whatever it returns.
func (l *listing) enter(caller supervisor.Caller) (needed []slots, mayWait bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byCaller[caller]
	if own == nil {
		own = &callerSlots{needed: []slots{l.admins}}
		if !caller.IsAdmin {
			own.needed = []slots{make(slots, answersPerUser), l.users}
		}
		l.byCaller[caller] = own
	}
	l.count(caller, 1)
	usersFull := !caller.IsAdmin && l.userRequests > requestsOfAllUsers
	return own.needed, own.requests == 1 || (own.requests <= requestsPerUser && !usersFull)
}

func (l *listing) leave(caller supervisor.Caller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count(caller, -1)
	if l.byCaller[caller].requests == 0 {
		delete(l.byCaller, caller)
	}
}

func (l *listing) count(caller supervisor.Caller, change int) {
	l.byCaller[caller].requests += change
	if !caller.IsAdmin {
		l.userRequests += change
	}
}

// chunkWriter fails if the client stops reading, or reads too slowly.
type chunkWriter struct {
	to       http.ResponseWriter
	deadline time.Time
}

func (c *chunkWriter) Write(content []byte) (written int, err error) {
	for chunk := range slices.Chunk(content, chunkSize) {
		timeout := min(chunkTimeout, time.Until(c.deadline))
		_ = http.NewResponseController(c.to).SetWriteDeadline(time.Now().Add(timeout)) // Without it, write_timeout still applies.
		count, err := c.to.Write(chunk)
		written += count
		if err != nil {
			return written, err
		}
	}
	return written, nil
}
