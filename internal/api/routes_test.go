package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/node"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var root, alice, bob = supervisor.Caller{IsAdmin: true}, supervisor.Caller{UID: 1001}, supervisor.Caller{UID: 1002}

// server is the complete HTTP handler. Tests pass the caller directly, without a socket.
type server struct {
	http.Handler
	watchdog *watchdog.Watchdog
	service  *Service
	// entries counts the changes that would be stored, with or without events.
	entries atomic.Int64
}

func newServer(t *testing.T) *server {
	t.Helper()
	ctx := context.Background()
	logger := zap.NewNop()
	s := &server{}
	w := watchdog.New(watchdog.WithJournal(func(watchdog.Entry) { s.entries.Add(1) }))
	problems := problem.NewList(logger)
	devices := &node.Node{Monitor: monitor.New(monitor.Settings{})}
	store := state.Open(ctx, nil, component.MustNewIDWithName("test", rand.Text()), "", logger)
	registry := supervisor.NewRegistry(new(supervisor.DefaultConfig()), supervisor.Settings{
		Root: "/", Watchdog: w, Store: store, Devices: devices, Logger: logger, Problems: problems,
		ReadsKernelLog: func() bool { return false },
	})
	t.Cleanup(func() {
		registry.Close()
		w.Close()
		assert.NoError(t, store.Close(ctx, time.Second))
	})
	config := DefaultConfig()
	s.service = &Service{Devices: devices, Workloads: registry, Problems: problems, Flush: func() {}}
	built, err := config.Server.ToServer(ctx, nil, componenttest.NewNopTelemetrySettings(), s.service.handler())
	require.NoError(t, err)
	s.Handler = built.Handler
	s.watchdog = w
	return s
}

func (s *server) do(caller supervisor.Caller, method, path, body string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	ctx := context.WithValue(context.Background(), callerKey{}, caller)
	s.ServeHTTP(response, httptest.NewRequestWithContext(ctx, method, "/v1/"+path, strings.NewReader(body)))
	return response
}

func (s *server) watched() int {
	total, _ := s.watchdog.Stats()
	return total.Watched
}

func TestBadRequestsGetAClearError(t *testing.T) {
	s := newServer(t)
	require.Equal(t, http.StatusCreated, s.do(root, "PUT", "targets/job", `{"stall_timeout": 90, "heartbeat_timeout": "1m"}`).Code)
	for _, c := range []struct {
		request, body string
		status        int
		contains      string
	}{
		{"PUT targets/job", `{"stall_timeout": "90s", "heartbeat_timeout": 60}`, 200, "{}"},
		{"POST targets/job/heartbeat", "", 200, `"state":"closed"`},
		{"PUT targets/a", `{"stall_timeout": "5m"` + strings.Repeat(" ", maxBodySize) + "}", 413, "too large"},
		{"PUT targets/" + strings.Repeat("a", 257), "", 400, "id has 257 bytes"},
		{"PUT targets/a%0Ab", "", 400, "give printable text"},
		{"PUT targets/%FF", "", 400, "give printable text"},
		{"PUT targets/a", `{"stall_timeout":`, 400, "unexpected EOF"},
		{"PUT targets/a", `{} {}`, 400, "unexpected data after"},
		{"PUT targets/a", `{"stal_timeout": "5m"}`, 400, "stal_timeout"},
		{"PUT targets/a", `{"restart": {"command": ["reboot"]}}`, 400, "unknown field"},
		{"PUT targets/a", `{"stall_timeout": "soon"}`, 400, "is not a duration"},
		{"PUT targets/a", `{"stall_timeout": -5}`, 400, "stall_timeout is -5s"},
		{"PUT targets/a", `{"pid": -1}`, 400, "pid is -1"},
		{"POST targets/job/heartbeat", `{"progress": 0.5}`, 400, "progress"},
		{"POST targets/job/heartbeat", `{"error": "oops"}`, 400, "oops"},
		{"POST targets/job/heartbeat", `{"quiet_for": "-1s"}`, 400, "quiet_for is -1s"},
		{"POST targets/job/trip", `{"reason": "` + strings.Repeat("a", 2000) + `"}`, 400, "reason has 2000 bytes"},
		{"POST targets/none/heartbeat", "", 404, "no such target"},
		{"POST devices/GPU-0/clear", "", 404, "no such device"},
		{"POST pause", `{"for": "1ns"}`, 400, "for is 1ns"},
		{"GET targets/job/trip", "", 405, "Method Not Allowed"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		response := s.do(root, method, path, c.body)
		assert.Equal(t, c.status, response.Code, "%.60s %.60s", c.request, c.body)
		assert.Contains(t, response.Body.String(), c.contains)
	}
	assert.Equal(t, 1, s.watched())
}

func TestIDsAndReasonsAreReturnedUnchanged(t *testing.T) {
	s := newServer(t)
	const id, reason = `../a b/"$(reboot)" <é>%d`, "line one\nline two \x1b[2J %s"
	trip, err := json.Marshal(client.Trip{Reason: reason})
	require.NoError(t, err)
	s.do(alice, "PUT", "targets/"+url.PathEscape(id), "")
	s.do(root, "POST", "targets/"+url.PathEscape(id)+"/trip", string(trip))
	var response client.Targets
	require.NoError(t, json.Unmarshal(s.do(bob, "GET", "targets", "").Body.Bytes(), &response))
	require.Len(t, response.Targets, 1)
	assert.Equal(t, []string{id, "1001", reason}, []string{response.Targets[0].ID, response.Targets[0].Scope, response.Targets[0].Breaker.Reason})
}

func TestAmbiguousTargetNeedsAUser(t *testing.T) {
	s := newServer(t)
	s.do(alice, "PUT", "targets/job", "")
	s.do(bob, "PUT", "targets/job", "")
	assert.Equal(t, http.StatusConflict, s.do(root, "POST", "targets/job/trip", "").Code)
	assert.Equal(t, http.StatusForbidden, s.do(bob, "DELETE", "targets/job?user=1001", "").Code)
	assert.Equal(t, http.StatusOK, s.do(root, "POST", "targets/job/trip?user=1002", "").Code)
	assert.Contains(t, s.do(bob, "POST", "targets/job/heartbeat", "").Body.String(), `"state":"open"`)
	assert.Contains(t, s.do(alice, "POST", "targets/job/heartbeat", "").Body.String(), `"state":"closed"`)
}

func TestHeartbeatNeverReachesAnotherUsersTargetImplicitly(t *testing.T) {
	s := newServer(t)
	s.do(alice, "PUT", "targets/job", "")
	for _, caller := range []supervisor.Caller{bob, root} {
		assert.Equal(t, http.StatusNotFound, s.do(caller, "POST", "targets/job/heartbeat", "").Code)
		assert.Equal(t, http.StatusNotFound, s.do(caller, "DELETE", "targets/job", "").Code)
	}
	assert.Equal(t, http.StatusForbidden, s.do(bob, "POST", "targets/job/heartbeat?user=1001", "").Code)
	assert.Equal(t, http.StatusOK, s.do(root, "POST", "targets/job/heartbeat?user=1001", "").Code)
}

func TestRegistrationsAreBounded(t *testing.T) {
	s := newServer(t)
	fill := func(caller supervisor.Caller) (count int, rejected *httptest.ResponseRecorder) {
		for ; ; count++ {
			if response := s.do(caller, "PUT", fmt.Sprint("targets/job-", count), ""); response.Code != http.StatusCreated {
				return count, response
			}
		}
	}
	count, rejected := fill(alice)
	assert.Equal(t, []int{1000, http.StatusTooManyRequests}, []int{count, rejected.Code})
	count, rejected = fill(root)
	assert.Equal(t, []int{9000, http.StatusTooManyRequests}, []int{count, rejected.Code})
	assert.Contains(t, rejected.Body.String(), "max_targets is 10000")
}

func TestRegisteredTargetsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		for _, id := range []string{"ends", "vanishes", "lives"} {
			s.do(alice, "PUT", "targets/"+id, "")
		}
		s.do(alice, "DELETE", "targets/ends", "")
		assert.Equal(t, http.StatusConflict, s.do(alice, "POST", "targets/ends/heartbeat", "").Code)
		time.Sleep(10*time.Minute - time.Second)
		assert.Equal(t, 3, s.watched())
		time.Sleep(2 * time.Second)
		assert.Equal(t, 2, s.watched())
		for range 3 {
			time.Sleep(12 * time.Hour)
			assert.Equal(t, http.StatusOK, s.do(alice, "POST", "targets/lives/heartbeat", "").Code)
		}
		assert.Equal(t, 1, s.watched())
	})
}

// FuzzAPI checks that no request from one user causes a server error or changes another user's target.
func FuzzAPI(f *testing.F) {
	routes := []string{"PUT targets/%s", "DELETE targets/%s", "POST targets/%s/heartbeat", "POST targets/%s/trip", "POST targets/%s/reset", "POST pause?%s"}
	for route := range routes {
		f.Add(uint8(route), "hers", `{"stall_timeout": "1h"}`)
		f.Add(uint8(route), "his", `{"progress": 3, "pending": true, "quiet_for": 1e3, "error": "out_of_memory"}`)
		f.Add(uint8(route), "hers", `{"exit_code": 1}`)
	}
	f.Fuzz(func(t *testing.T, route uint8, id, body string) {
		s := newServer(t)
		s.do(alice, "PUT", "targets/hers", `{"heartbeat_timeout": "1h"}`)
		s.do(bob, "PUT", "targets/his", "")
		method, path, _ := strings.Cut(fmt.Sprintf(routes[int(route)%len(routes)], url.PathEscape(id)), " ")
		assert.Less(t, s.do(bob, method, path, body).Code, http.StatusInternalServerError)

		hers, ok := s.watchdog.Target("1001", "hers")
		require.True(t, ok)
		stats := hers.Stats()
		assert.Equal(t, watchdog.TargetStats{
			ID: "hers", Scope: "1001", State: watchdog.StateStarting, Registered: stats.Registered, SinceProgress: stats.SinceProgress, LastCheck: stats.LastCheck,
		}, stats)
	})
}
