package devicehealthreceiver

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestUsersCannotCreateUnlimitedSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		problems := problem.NewList(zap.NewNop())
		quota := newTargetQuota(minQuota, problems)
		collect := func(user, prefix string, targets int) (admitted int) {
			for i := range targets {
				if quota.admit(&watchdog.TargetStats{Scope: user, ID: fmt.Sprint(prefix, i)}) {
					admitted++
				}
			}
			quota.endCollection()
			return admitted
		}
		assert.Equal(t, minQuota, collect("60001", "first", minQuota))
		assert.Empty(t, problems.Current())
		assert.Zero(t, collect("60001", "second", minQuota), "the series of the replaced targets may still be in memory")
		assert.Len(t, problems.Current(), 1)
		assert.Equal(t, minQuota, collect("60001", "first", minQuota), "a target that has metrics keeps them")
		assert.Equal(t, guaranteedTargets, collect("60002", "job", minQuota))
		assert.Equal(t, 2*minQuota, collect("0", "job", 2*minQuota))
		assert.Equal(t, 2*minQuota, collect("", "job", 2*minQuota))

		time.Sleep(seriesLifetime + time.Second)
		quota.endCollection()
		assert.Empty(t, quota.byUser)
		assert.Equal(t, minQuota, collect("60001", "second", minQuota))
		assert.Empty(t, problems.Current())
	})
}
