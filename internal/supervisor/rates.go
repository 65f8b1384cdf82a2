package supervisor

import (
	"fmt"
	"maps"
	"sync"

	"golang.org/x/time/rate"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// A change is a request that causes an event or a write to the storage.
const (
	changesPerSecond         = 20
	allUsersChangesPerSecond = 500
	// minChangeBurst lets a user register the default number of targets at once, and report an error for each.
	minChangeBurst = 2000
)

// rateKey is a user, or a configured target. Such a target has its own rate, so that its user's other jobs cannot use it up.
type rateKey struct{ user, configuredTarget string }

// limiters holds the rates of one key.
type limiters struct {
	changes *rate.Limiter
	// declarations limits how many values of pending and quiet_for are stored at once. The others are stored later.
	declarations  *rate.Limiter
	missedReports *rate.Limiter
}

// rates limits the changes that callers who are not administrators can make.
type rates struct {
	burst    int
	allUsers *rate.Limiter

	mu    sync.Mutex
	byKey map[rateKey]*limiters
	// pruneAt is the size of byKey at which unused entries are removed.
	pruneAt int
}

func newRates(config *Config) *rates {
	burst := max(minChangeBurst, 2*config.TargetsPerUser())
	return &rates{burst: burst, allUsers: rate.NewLimiter(allUsersChangesPerSecond, 10*burst), byKey: map[rateKey]*limiters{}}
}

func (r *rates) of(key rateKey) *limiters {
	r.mu.Lock()
	defer r.mu.Unlock()
	if existing := r.byKey[key]; existing != nil {
		return existing
	}
	if len(r.byKey) >= r.pruneAt {
		maps.DeleteFunc(r.byKey, func(_ rateKey, l *limiters) bool {
			return min(l.changes.Tokens(), l.declarations.Tokens()) >= float64(r.burst)
		})
		r.pruneAt = 2*len(r.byKey) + 64
	}
	r.byKey[key] = &limiters{
		changes:       rate.NewLimiter(changesPerSecond, r.burst),
		declarations:  rate.NewLimiter(changesPerSecond, r.burst),
		missedReports: rate.NewLimiter(rate.Every(minMissedReportInterval), 1),
	}
	return r.byKey[key]
}

// checkRate returns a refusal if no change may be made now. Call countChange after making one.
func (r *Registry) checkRate(caller Caller, key rateKey) error {
	const advice = "registrations, errors, requests for evidence, and recoveries that follow each other closely count, so send fewer of them"
	switch {
	case caller.IsAdmin:
		return nil
	case r.rates.of(key).changes.Tokens() < 1:
		return r.ListRefusal(&Refusal{
			Kind: client.ProblemUserLimit, Subject: fmt.Sprint("changes of user ", caller.UID),
			Detail: fmt.Sprintf("too many changes: a user may make %d a second; %s", changesPerSecond, advice),
		})
	case key.user != "" && r.rates.allUsers.Tokens() < 1:
		return r.ListRefusal(&Refusal{
			Kind: client.ProblemUserLimit, Subject: "changes of all users",
			Detail: fmt.Sprintf("too many changes: all users together may make %d a second; %s", allUsersChangesPerSecond, advice),
		})
	}
	return nil
}

// countChange may leave a limiter in debt, if several requests passed checkRate at the same time.
func (r *Registry) countChange(caller Caller, key rateKey) {
	if caller.IsAdmin {
		return
	}
	r.rates.of(key).changes.Reserve()
	if key.user != "" {
		r.rates.allUsers.Reserve()
	}
}
