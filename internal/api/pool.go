package api

import (
	"cmp"
	"net"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

const (
	// A connection that is served uses about 30 KiB of memory, and one that waits about 1 KiB.
	maxServedAdmins, maxServedUsers = 128, 256
	// maxRequestBytes limits the size of all the requests that a pool has begun to read and not yet answered.
	maxRequestBytes = 256 << 10
	// stuckAfter is the time without a finished answer after which a served connection yields to one that waits.
	stuckAfter = 500 * time.Millisecond
)

// resource is something that a connection holds.
type resource uint8

const (
	descriptors resource = iota
	served
	requestBytes
	resourceCount
)

type usage [resourceCount]int

// pool counts what the connections of some users hold. It has no lock.
type pool struct {
	held, limit usage
	// userDivisor is 2 if one user may have half of each limit.
	userDivisor int
	byUID       map[uint32]*user
}

type user struct {
	caller supervisor.Caller
	pool   *pool
	held   usage
	// waiting is in the order of arrival.
	waiting, served []*connection
}

type connection struct {
	conn net.Conn
	user *user
	held usage
	// answeredAt is when the connection was last answered, or first served.
	answeredAt time.Time
}

// excess is a limit that is exceeded, and the user who must give something up.
type excess struct {
	resource resource
	limit    int
	ofPool   bool
	holder   *user
}

func newPool(maxServed, userDivisor int) *pool {
	return &pool{limit: usage{served: maxServed, requestBytes: maxRequestBytes}, userDivisor: userDivisor, byUID: map[uint32]*user{}}
}

func (p *pool) userLimit(r resource) int { return p.limit[r] / p.userDivisor }

func (p *pool) add(conn net.Conn, caller supervisor.Caller) *connection {
	if p.byUID[caller.UID] == nil {
		p.byUID[caller.UID] = &user{caller: caller, pool: p}
	}
	c := &connection{conn: conn, user: p.byUID[caller.UID]}
	c.user.waiting = append(c.user.waiting, c)
	c.hold(descriptors, 1)
	return c
}

// crowded reports whether the user has half of the connections that can be open and served, or the pool three quarters.
func (p *pool) crowded(uid uint32) bool {
	limit := min(p.limit[descriptors], p.limit[served])
	u := p.byUID[uid]
	return u == nil || u.held[descriptors] > limit/p.userDivisor/2 || p.held[descriptors] > limit*3/4
}

// nextToServe returns the user with a waiting connection who is served least, or nil.
func (p *pool) nextToServe() (next *user) {
	for _, u := range p.byUID {
		if len(u.waiting) > 0 && (next == nil || len(u.served) < len(next.served)) {
			next = u
		}
	}
	return next
}

// excess reports whether the user or the pool would be past a limit with some more of a resource.
func (u *user) excess(r resource, more int) (_ excess, over bool) {
	p := u.pool
	if u.held[r]+more > p.userLimit(r) {
		return excess{resource: r, limit: p.userLimit(r), holder: u}, true
	}
	if p.held[r]+more <= p.limit[r] {
		return excess{}, false
	}
	largest := u
	for _, other := range p.byUID {
		if other != u && other.held[r] >= largest.held[r] {
			largest = other
		}
	}
	return excess{resource: r, limit: p.limit[r], ofPool: true, holder: largest}, true
}

// mustYieldTo reports whether one of the user's served connections must make room for a waiting one.
func (u *user) mustYieldTo(waiting *user) bool {
	return len(u.served) > 2*len(waiting.served) || time.Since(u.firstToClose(served).answeredAt) >= stuckAfter
}

// firstToClose returns the connection that holds the most of a resource, or else the one that has had no answer for longest.
func (u *user) firstToClose(r resource) *connection {
	if len(u.served) == 0 {
		return u.waiting[0]
	}
	return slices.MaxFunc(u.served, func(a, b *connection) int {
		return cmp.Or(cmp.Compare(a.held[r], b.held[r]), b.answeredAt.Compare(a.answeredAt))
	})
}

func (u *user) serveNext() *connection {
	c := u.waiting[0]
	u.waiting = slices.Delete(u.waiting, 0, 1)
	u.served = append(u.served, c)
	c.hold(served, 1)
	c.answeredAt = time.Now()
	return c
}

func (c *connection) recordAnswer() {
	c.hold(requestBytes, -c.held[requestBytes])
	c.answeredAt = time.Now()
}

func (c *connection) hold(r resource, amount int) {
	c.held[r] += amount
	c.user.held[r] += amount
	c.user.pool.held[r] += amount
}

func (c *connection) remove() {
	u := c.user
	list := &u.served
	if c.held[served] == 0 {
		list = &u.waiting
	}
	*list = slices.DeleteFunc(*list, func(other *connection) bool { return other == c })
	for r := range resourceCount {
		c.hold(r, -c.held[r])
	}
	if u.held[descriptors] == 0 {
		delete(u.pool.byUID, u.caller.UID)
	}
}
