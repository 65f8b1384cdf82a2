package api

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

// connectionLimiter is a listener that limits what connections hold, for each user and in all. It accepts every
// connection at once, and passes it to the server when its pool has room. Past a limit it closes an old connection of
// the user who holds the most, and never the new one, so that stuck connections keep nobody out.
type connectionLimiter struct {
	net.Listener
	registry *supervisor.Registry

	// changed wakes Accept. failed carries the listener's errors to it.
	changed, closed chan struct{}
	failed          chan error
	accepting       sync.WaitGroup

	mu     sync.Mutex
	byConn map[net.Conn]*connection
	// Administrators have their own pool, so users never displace them.
	admins, users *pool
	shares        supervisor.FileShares
}

// eviction is a connection that must be closed, and the reason.
type eviction struct {
	*connection
	refusal *supervisor.Refusal
}

func newConnectionLimiter(registry *supervisor.Registry) *connectionLimiter {
	return &connectionLimiter{
		registry: registry, changed: make(chan struct{}, 1), closed: make(chan struct{}), failed: make(chan error),
		byConn: map[net.Conn]*connection{}, admins: newPool(maxServedAdmins, 1), users: newPool(maxServedUsers, 2),
	}
}

// listen starts accepting connections, until Close is called.
func (l *connectionLimiter) listen(listener net.Listener) net.Listener {
	l.Listener = listener
	l.accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err == nil {
				l.close(l.add(conn))
				l.wake()
				continue
			}
			select {
			case l.failed <- err:
			case <-l.closed:
				return
			}
		}
	})
	return l
}

// Accept returns the next connection that may be served.
func (l *connectionLimiter) Accept() (net.Conn, error) {
	for {
		next, evictions, someWait := l.takeNext()
		l.close(evictions)
		if next != nil {
			return next.conn, nil
		}
		var retry <-chan time.Time
		if someWait {
			retry = time.After(stuckAfter / 4)
		}
		select {
		case <-l.changed:
		case <-retry:
		case err := <-l.failed:
			return nil, err
		case <-l.closed:
			return nil, net.ErrClosed
		}
	}
}

// Close also closes the connections, because the server does not know those that wait.
func (l *connectionLimiter) Close() error {
	close(l.closed)
	err := l.Listener.Close()
	l.accepting.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn, c := range l.byConn {
		if c.held[served] == 0 {
			_ = conn.Close()
		}
	}
	return err
}

func (l *connectionLimiter) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *connectionLimiter) add(conn net.Conn) []eviction {
	caller := callerOf(conn)
	shares := l.registry.FileShares()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shares = shares
	l.admins.limit[descriptors] = shares.AdminConnections
	l.users.limit[descriptors] = shares.UserConnections
	c := l.poolOf(caller).add(conn, caller)
	l.byConn[conn] = c
	return l.enforce(c.user, descriptors)
}

// takeNext makes room for a waiting connection if it can.
func (l *connectionLimiter) takeNext() (next *connection, evictions []eviction, someWait bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range []*pool{l.admins, l.users} {
		u := p.nextToServe()
		if u == nil {
			continue
		}
		someWait = true
		if excess, full := u.excess(served, 1); full {
			if !excess.holder.mustYieldTo(u) {
				continue
			}
			evictions = []eviction{l.evict(excess)}
		}
		return u.serveNext(), evictions, true
	}
	return nil, nil, someWait
}

// track is the server's ConnState hook.
func (l *connectionLimiter) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c := l.byConn[conn]; {
	case c == nil:
	case state == http.StateIdle:
		c.recordAnswer()
	case state == http.StateClosed:
		l.remove(c)
		l.wake()
	}
}

// received counts bytes that were read from a connection.
func (l *connectionLimiter) received(conn net.Conn, count int) {
	var evictions []eviction
	l.mu.Lock()
	if c := l.byConn[conn]; c != nil {
		c.hold(requestBytes, count)
		evictions = l.enforce(c.user, requestBytes)
	}
	l.mu.Unlock()
	l.close(evictions)
}

// closeAfterAnswerIfCrowded stops keeping connections open well before a limit, so that an idle one rarely has to be closed.
// Its client might be just about to use it.
func (l *connectionLimiter) closeAfterAnswerIfCrowded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller := r.Context().Value(callerKey{}).(supervisor.Caller)
		l.mu.Lock()
		crowded := l.poolOf(caller).crowded(caller.UID)
		l.mu.Unlock()
		if crowded {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func (l *connectionLimiter) poolOf(caller supervisor.Caller) *pool {
	if caller.IsAdmin {
		return l.admins
	}
	return l.users
}

// enforce removes connections until the user and the pool are within their limits.
func (l *connectionLimiter) enforce(u *user, r resource) (evictions []eviction) {
	for excess, over := u.excess(r, 0); over; excess, over = u.excess(r, 0) {
		evictions = append(evictions, l.evict(excess))
	}
	return evictions
}

func (l *connectionLimiter) evict(e excess) eviction {
	c := e.holder.firstToClose(e.resource)
	l.remove(c)
	whose := fmt.Sprint("user ", e.holder.caller.UID)
	if e.ofPool {
		whose = "all users"
	}
	refusal := &supervisor.Refusal{Kind: client.ProblemUserLimit, Subject: "connections of " + whose}
	switch {
	case e.resource == requestBytes:
		refusal.Subject = "unfinished requests of " + whose
		refusal.Detail = fmt.Sprintf("too many unfinished requests: %s may have %d KiB of them, so send each request whole and read its answer", whose, e.limit>>10)
	case e.resource == served:
		refusal.Detail = fmt.Sprintf("too many connections: %d of %s are served at a time, so close those that are not in use", e.limit, whose)
	case l.shares.LimitsConnections():
		refusal.Kind = client.ProblemLimit
		refusal.Subject = "API connections"
		refusal.Detail = fmt.Sprintf("too many connections: %s may have %d, because %s", whose, e.limit, l.shares.Advice())
	default:
		refusal.Detail = fmt.Sprintf("too many connections: %s may have %d, so close those that are not in use", whose, e.limit)
	}
	return eviction{c, refusal}
}

func (l *connectionLimiter) remove(c *connection) {
	delete(l.byConn, c.conn)
	c.remove()
}

// close runs without the lock, because closing a connection waits for its reader.
func (l *connectionLimiter) close(evictions []eviction) {
	for _, e := range evictions {
		l.registry.MissedReports(e.user.caller)
		refuse(e.conn, l.registry.ListRefusal(e.refusal))
		l.wake()
	}
}
