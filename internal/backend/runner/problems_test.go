package runner

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

func TestAFreezeIsAProblemForTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		problems := problem.NewList(zap.NewNop())
		r := New(Settings{Timeout: 5 * time.Second, Problems: problems}, nil, nil)
		r.reportFreeze(time.Second)
		assert.Empty(t, problems.Current())

		r.reportFreeze(40 * time.Second)
		time.Sleep(freezeShownFor)
		r.reportFreeze(0)
		require.Len(t, problems.Current(), 1)
		assert.Contains(t, problems.Current()[0].Detail, "it did not run for at least 40s")

		time.Sleep(time.Second)
		r.reportFreeze(0)
		assert.Empty(t, problems.Current())
	})
}
