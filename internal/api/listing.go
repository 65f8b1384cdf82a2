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
	mu            sync.Mutex
	byUID         map[uint32]*userSlots
}

// slots is a semaphore.
type slots chan struct{}

type userSlots struct {
	slots
	// requests counts the requests that have a slot or wait for one.
	requests int
}

func newListing(registry *supervisor.Registry, write func(io.Writer) error) *listing {
	return &listing{
		registry: registry, write: write,
		users: make(slots, answersOfAllUsers), admins: make(slots, answersOfAdmins), byUID: map[uint32]*userSlots{},
	}
}

func (l *listing) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := decode(r.Body, &empty{}); err != nil {
		writeError(w, statusOf(err), err.Error())
		return
	}
	caller := r.Context().Value(callerKey{}).(supervisor.Caller)
	needed := []slots{l.admins}
	if !caller.IsAdmin {
		needed = []slots{l.enter(caller.UID), l.users}
		defer l.leave(caller.UID)
	}
	waiting, cancel := context.WithTimeout(r.Context(), turnTimeout)
	defer cancel()
	for _, s := range needed {
		select {
		case s <- struct{}{}:
			defer func() { <-s }() //nolint:gocritic // Each slot is held until the answer is sent.
		case <-waiting.Done():
			if r.Context().Err() == nil {
				writeError(w, http.StatusTooManyRequests, l.refusal(caller).Error())
			}
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	buffered := bufio.NewWriterSize(&chunkWriter{to: w, deadline: time.Now().Add(answerTimeout)}, chunkSize)
	if l.write(buffered) != nil || buffered.Flush() != nil {
		// The connection is closed, so that the client cannot take a part of the answer for all of it.
		panic(http.ErrAbortHandler)
	}
}

func (l *listing) refusal(caller supervisor.Caller) error {
	return l.registry.ListRefusal(&supervisor.Refusal{
		Kind: client.ProblemUserLimit, Subject: fmt.Sprint("answers for user ", caller.UID),
		Detail: fmt.Sprintf("too many answers are being sent: this request had no turn within %v, so ask less often, and read each answer at once", turnTimeout),
	})
}

func (l *listing) enter(uid uint32) slots {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byUID[uid] == nil {
		l.byUID[uid] = &userSlots{slots: make(slots, answersPerUser)}
	}
	l.byUID[uid].requests++
	return l.byUID[uid].slots
}

func (l *listing) leave(uid uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byUID[uid].requests--
	if l.byUID[uid].requests == 0 {
		delete(l.byUID, uid)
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
