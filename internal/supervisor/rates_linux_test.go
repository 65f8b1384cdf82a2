package supervisor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// countAccepted repeats a request until it is refused.
func countAccepted(t *testing.T, request func(step int) error) (accepted int, refusal *Refusal) {
	t.Helper()
	for ; accepted < 10_000; accepted++ {
		if err := request(accepted); err != nil {
			require.ErrorAs(t, err, &refusal)
			return accepted, refusal
		}
	}
	require.Fail(t, "no request was refused")
	return accepted, nil
}

func TestConfiguredJobThatStartsAndFinishesInALoopIsLimited(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.target.Process = configoptional.None[host.Selector]()
		f.target.API.User = "1001"
		f.start()
		owner := Caller{UID: 1001}
		accepted, _ := countAccepted(t, func(int) error {
			if _, err := f.Heartbeat(owner, jobRef, &client.Heartbeat{}); err != nil {
				return err
			}
			return f.Finish(owner, jobRef, 0)
		})
		assert.Equal(t, 1+minChangeBurst, accepted)
		f.advance(time.Hour)
		assert.Equal(t, watchdog.StateFinished, f.state())
	})
}

func TestManyUsersShareOneRateAndCauseFewProblems(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.start()
		problems := problem.NewList(zap.NewNop())
		f.refusals.problems = problems
		total := 0
		for uid := range uint32(40) {
			user := Caller{UID: uid}
			accepted, _ := countAccepted(t, func(int) error {
				err := f.checkRate(user, rateKey{user: user.scope()})
				if err == nil {
					f.countChange(user, rateKey{user: user.scope()})
				}
				return err
			})
			total += accepted
			_ = f.ListRefusal(&Refusal{Kind: client.ProblemUserLimit, Subject: fmt.Sprint(uid)})
		}
		assert.Equal(t, 10*minChangeBurst, total)
		assert.Len(t, problems.Current(), maxListedRefusals)
	})
}

func TestRegisteredProcessesHaveAShareOfTheOpenFiles(t *testing.T) {
	withFakeHost(t, func(t *testing.T, f *fixture) {
		f.start()
		f.config.MaxTargets = 10_000
		f.openFileLimit = func() int { return 1024 }
		shares := f.FileShares()
		assert.LessOrEqual(t, shares.AdminConnections+shares.UserConnections+shares.Processes, 768)

		f.fork(100, 1)
		f.fork(101, 1)
		accepted, refusal := countAccepted(t, func(step int) error {
			_, err := f.Register(t.Context(), controller, fmt.Sprint("job-", step), &client.Registration{PID: 100})
			return err
		})
		assert.Equal(t, shares.Processes, accepted)
		assert.Contains(t, refusal.Detail, "limit on open files is 1024")
		_, err := f.Register(t.Context(), controller, "no-process", &client.Registration{})
		require.NoError(t, err)

		f.exit(100)
		f.advance(2 * time.Minute)
		_, err = f.Register(t.Context(), controller, "next", &client.Registration{PID: 101})
		require.NoError(t, err, "a target whose process has exited holds no file")
	})
}
