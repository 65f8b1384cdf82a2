package api

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

const (
	// maxRequestBytes limits the size of all the requests that a pool has begun to read and not yet answered.
	// It is small, because parsed headers can take twenty times their size.
	maxRequestBytes = 256 << 10
	// acceptsPerTurn is how many connections are accepted before their requests get a turn to run.
	acceptsPerTurn = 32
)

// resource is something that a connection holds.
type resource uint8

const (
	descriptors resource = iota
	requestBytes
	resourceCount
)

type usage [resourceCount]int

// connectionLimiter limits what connections hold, for each user and in all. Past a limit it closes a connection
// of the user who holds the most. It never closes the new one instead, so that stuck connections keep nobody out.
type connectionLimiter struct {
	registry *supervisor.Registry

	mu     sync.Mutex
	byConn map[net.Conn]*connection
	// Administrators have their own pool, so users never displace them.
	admins, users pool
	shares        supervisor.FileShares
	// clock orders the connections by their last answer.
	clock    uint64
	accepted int
}

type pool struct {
	held, limit, userLimit usage
	byUID                  map[uint32]*user
}

type user struct {
	caller      supervisor.Caller
	pool        *pool
	held        usage
	connections map[*connection]struct{}
}

type connection struct {
	conn net.Conn
	user *user
	held usage
	// waitingSince is when the connection was accepted or last answered.
	waitingSince uint64
}

// eviction is a connection that must be closed, and the reason.
type eviction struct {
	*connection
	refusal *supervisor.Refusal
}

func newConnectionLimiter(registry *supervisor.Registry) *connectionLimiter {
	return &connectionLimiter{
		registry: registry, byConn: map[net.Conn]*connection{},
		admins: pool{byUID: map[uint32]*user{}}, users: pool{byUID: map[uint32]*user{}},
	}
}

// track is the server's ConnState hook.
func (l *connectionLimiter) track(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		l.close(l.add(conn))
		// Only the goroutine that accepts connections gets here. In a burst it would fill the pool before any request is answered.
		l.accepted++
		if l.accepted%acceptsPerTurn == 0 {
			runtime.Gosched()
		}
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch c := l.byConn[conn]; {
	case c == nil:
	case state == http.StateIdle:
		c.hold(requestBytes, -c.held[requestBytes])
		c.waitingSince = l.tick()
	case state == http.StateClosed:
		l.remove(c)
	}
}

func (l *connectionLimiter) add(conn net.Conn) []eviction {
	caller := callerOf(conn)
	shares := l.registry.FileShares()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shares = shares
	l.admins.limit = usage{shares.AdminConnections, maxRequestBytes}
	l.admins.userLimit = l.admins.limit
	l.users.limit = usage{shares.UserConnections, maxRequestBytes}
	l.users.userLimit = usage{shares.UserConnections / 2, maxRequestBytes / 2}

	p := l.poolOf(caller)
	if p.byUID[caller.UID] == nil {
		p.byUID[caller.UID] = &user{caller: caller, pool: p, connections: map[*connection]struct{}{}}
	}
	c := &connection{conn: conn, user: p.byUID[caller.UID], waitingSince: l.tick()}
	c.user.connections[c] = struct{}{}
	l.byConn[conn] = c
	c.hold(descriptors, 1)
	return l.enforce(c.user, descriptors)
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
		if l.crowded(r.Context().Value(callerKey{}).(supervisor.Caller)) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func (l *connectionLimiter) crowded(caller supervisor.Caller) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.poolOf(caller)
	u := p.byUID[caller.UID]
	return u == nil || u.held[descriptors] > p.userLimit[descriptors]/2 || p.held[descriptors] > p.limit[descriptors]*3/4
}

func (l *connectionLimiter) poolOf(caller supervisor.Caller) *pool {
	if caller.IsAdmin {
		return &l.admins
	}
	return &l.users
}

func (l *connectionLimiter) tick() uint64 {
	l.clock++
	return l.clock
}

// enforce removes connections until the user and the pool are within their limits.
func (l *connectionLimiter) enforce(u *user, r resource) (evictions []eviction) {
	p := u.pool
	for u.held[r] > p.userLimit[r] {
		evictions = append(evictions, l.evict(u, r, fmt.Sprint("user ", u.caller.UID), p.userLimit[r]))
	}
	for p.held[r] > p.limit[r] {
		evictions = append(evictions, l.evict(p.largestHolder(r, u), r, "all users", p.limit[r]))
	}
	return evictions
}

// largestHolder prefers another user to the newcomer, if they hold the same.
func (p *pool) largestHolder(r resource, newcomer *user) *user {
	largest := newcomer
	for _, u := range p.byUID {
		if u != newcomer && u.held[r] >= largest.held[r] {
			largest = u
		}
	}
	return largest
}

// evict removes the user's connection that holds the most, or else the one that has waited longest.
func (l *connectionLimiter) evict(u *user, r resource, whose string, limit int) eviction {
	c := slices.MaxFunc(slices.Collect(maps.Keys(u.connections)), func(a, b *connection) int {
		return cmp.Or(cmp.Compare(a.held[r], b.held[r]), cmp.Compare(b.waitingSince, a.waitingSince))
	})
	l.remove(c)
	refusal := &supervisor.Refusal{Kind: client.ProblemUserLimit, Subject: "connections of " + whose}
	switch {
	case r == requestBytes:
		refusal.Subject = "unfinished requests of " + whose
		refusal.Detail = fmt.Sprintf("too many unfinished requests: %s may have %d KiB of them, so send each request whole and read its answer", whose, limit>>10)
	case l.shares.LimitsConnections():
		refusal.Kind = client.ProblemLimit
		refusal.Subject = "API connections"
		refusal.Detail = fmt.Sprintf("too many connections: %s may have %d, because %s", whose, limit, l.shares.Advice())
	default:
		refusal.Detail = fmt.Sprintf("too many connections: %s may have %d, so close those that are not in use", whose, limit)
	}
	return eviction{c, refusal}
}

func (l *connectionLimiter) remove(c *connection) {
	for r := range resourceCount {
		c.hold(r, -c.held[r])
	}
	delete(l.byConn, c.conn)
	delete(c.user.connections, c)
	if len(c.user.connections) == 0 {
		delete(c.user.pool.byUID, c.user.caller.UID)
	}
}

func (c *connection) hold(r resource, amount int) {
	c.held[r] += amount
	c.user.held[r] += amount
	c.user.pool.held[r] += amount
}

// close runs without the lock, because closing a connection waits for its reader.
func (l *connectionLimiter) close(evictions []eviction) {
	for _, e := range evictions {
		l.registry.MissedReports(e.user.caller)
		refuse(e.conn, l.registry.ListRefusal(e.refusal))
	}
}
