package devicehealthreceiver

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	// seriesLifetime is how long the Prometheus exporter keeps a series by default.
	seriesLifetime = 5 * time.Minute
	// minQuota keeps a low max_targets_per_user from limiting all users together.
	minQuota = 1000
	// guaranteedTargets is how many targets of a user have metrics, whatever the other users do.
	guaranteedTargets = 20
	quotaSubject      = "metrics of users' targets"
)

// targetQuota limits how many of the users' targets have metrics. An exporter or a gateway may keep each series in
// memory, also after its target is gone, and refuses the metrics of devices when that memory is full.
type targetQuota struct {
	limit    int
	problems *problem.List

	lastSent map[targetKey]time.Time
	byUser   map[string]int
	refused  bool
}

type targetKey struct{ user, id string }

func newTargetQuota(limit int, problems *problem.List) *targetQuota {
	return &targetQuota{limit: max(limit, minQuota), problems: problems, lastSent: map[targetKey]time.Time{}, byUser: map[string]int{}}
}

// admit reports whether a target's metrics may be sent. The targets of administrators have no limit.
func (q *targetQuota) admit(target *watchdog.TargetStats) bool {
	if target.Scope == "" || target.Scope == "0" || target.Scope == strconv.Itoa(os.Geteuid()) {
		return true
	}
	key := targetKey{target.Scope, target.ID}
	if _, known := q.lastSent[key]; !known {
		if len(q.lastSent) >= q.limit && q.byUser[key.user] >= guaranteedTargets {
			q.refused = true
			return false
		}
		q.byUser[key.user]++
	}
	q.lastSent[key] = time.Now()
	return true
}

// endCollection frees the places of targets that are gone, and lists a problem if any target was refused.
func (q *targetQuota) endCollection() {
	maps.DeleteFunc(q.lastSent, func(key targetKey, sent time.Time) bool {
		expired := time.Since(sent) > seriesLifetime
		if expired {
			q.byUser[key.user]--
		}
		return expired
	})
	maps.DeleteFunc(q.byUser, func(_ string, count int) bool { return count == 0 })
	if q.refused {
		q.problems.Set(client.ProblemUserLimit, quotaSubject, fmt.Sprintf(
			"users have had more than %d targets in %v, so some have events but no metrics; raise max_targets_per_user above that to get them", q.limit, seriesLifetime))
	} else {
		q.problems.Clear(client.ProblemUserLimit, quotaSubject)
	}
	q.refused = false
}
