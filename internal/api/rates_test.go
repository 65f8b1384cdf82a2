package api

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func (s *server) stats(t *testing.T, id string) watchdog.TargetStats {
	t.Helper()
	synctest.Wait()
	target, ok := s.watchdog.Target("1001", id)
	require.True(t, ok)
	return target.Stats()
}

// useUpRate sends heartbeats for two targets of its own, until neither a change nor a value of pending would be stored at once.
func (s *server) useUpRate(t *testing.T, caller supervisor.Caller) {
	t.Helper()
	s.do(caller, "PUT", "targets/busy", "")
	for range 2000 {
		s.do(caller, "POST", "targets/busy/heartbeat", `{"pending": true}`)
	}
	s.do(caller, "PUT", "targets/flood", "")
	for range 3000 {
		if s.do(caller, "POST", "targets/flood/heartbeat", `{"error": "crash"}`).Code == http.StatusTooManyRequests {
			return
		}
	}
	t.Fatal("no error was refused")
}

func TestEveryWayToCauseEventsOrWritesIsLimited(t *testing.T) {
	const heartbeat = "targets/job/heartbeat"
	for name, repeat := range map[string]func(s *server, step int){
		"errors and progress": func(s *server, step int) {
			s.do(alice, "POST", heartbeat, `{"error": "crash"}`)
			s.do(alice, "POST", heartbeat, fmt.Sprintf(`{"progress": %d}`, step))
		},
		"jobs that fail": func(s *server, step int) {
			s.do(alice, "PUT", fmt.Sprint("targets/job-", step), "")
			s.do(alice, "DELETE", fmt.Sprint("targets/job-", step), `{"exit_code": 1}`)
		},
		"heartbeats that are just too late": func(s *server, _ int) {
			s.do(alice, "PUT", "targets/job", `{"heartbeat_timeout": "10ms", "startup_grace": 0}`)
			time.Sleep(11 * time.Millisecond)
			s.do(alice, "POST", heartbeat, "")
		},
		"pending and quiet_for": func(s *server, step int) {
			s.do(alice, "POST", heartbeat, fmt.Sprintf(`{"pending": %v, "quiet_for": %d}`, step%2 == 0, step+1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newServer(t)
				s.do(alice, "PUT", "targets/job", "")
				s.useUpRate(t, alice)
				before := s.entries.Load()
				began := time.Now()
				for step := range 1000 {
					repeat(s, step)
					time.Sleep(time.Millisecond)
					synctest.Wait()
				}
				perSecond := float64(s.entries.Load()-before) / time.Since(began).Seconds()
				assert.Positive(t, perSecond)
				assert.Less(t, perSecond, 50.0)
			})
		})
	}
}

func TestRefusalIsClearAndAffectsOnlyItsUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.do(alice, "PUT", "targets/ended", "")
		s.useUpRate(t, alice)
		refused := s.do(alice, "PUT", "targets/job", "")
		assert.Equal(t, http.StatusTooManyRequests, refused.Code)
		assert.Equal(t, "1", refused.Header().Get("Retry-After"))
		assert.Contains(t, refused.Body.String(), "a user may make 20 a second")
		assert.Equal(t, http.StatusOK, s.do(alice, "DELETE", "targets/ended", "").Code, "a job can always finish")
		assert.Equal(t, http.StatusTooManyRequests, s.do(alice, "DELETE", "targets/ended", "").Code)
		assert.Equal(t, http.StatusOK, s.do(alice, "PUT", "targets/flood", "").Code, "the same registration changes nothing")
		assert.Equal(t, http.StatusCreated, s.do(bob, "PUT", "targets/job", "").Code)
		require.Len(t, s.service.Problems.Current(), 1)
		assert.Equal(t, "changes of user 1001", s.service.Problems.Current()[0].Subject)

		time.Sleep(time.Minute + time.Second)
		assert.Empty(t, s.service.Problems.Current())
		assert.Equal(t, http.StatusCreated, s.do(alice, "PUT", "targets/job", "").Code)
	})
}

func TestHealthyJobHasNoFaultWhileItsUserIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		s.do(alice, "PUT", "targets/job", `{"stall_timeout": 1, "startup_grace": 0}`)
		beatThenWait := func(body string, status int, wait time.Duration) {
			s.useUpRate(t, alice)
			require.Equal(t, status, s.do(alice, "POST", "targets/job/heartbeat", body).Code, body)
			time.Sleep(wait)
			require.Zero(t, s.stats(t, "job").Faults, body)
		}
		beatThenWait(`{"progress": 1}`, http.StatusOK, 0)
		beatThenWait(`{"progress": 2}`, http.StatusOK, 900*time.Millisecond)
		beatThenWait(`{"progress": 3, "error": "crash"}`, http.StatusTooManyRequests, 900*time.Millisecond)
		beatThenWait(`{"quiet_for": 5}`, http.StatusOK, 4*time.Second)
		beatThenWait(`{"pending": false}`, http.StatusOK, 2*time.Second)

		before := s.entries.Load()
		time.Sleep(10 * time.Second)
		assert.Equal(t, before+1, s.entries.Load(), "the last values are stored later")
	})
}
