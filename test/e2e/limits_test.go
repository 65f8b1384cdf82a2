//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const listTargetsRequest = "GET /v1/targets HTTP/1.1\r\nHost: localhost\r\n\r\n"

var errGatewayBusy = status.Error(codes.Unavailable, "try again later")

// usersGateway records everything except the metrics of users' targets, of which it keeps only the ids.
type usersGateway struct {
	*telemetrytest.Recorder
	refusesTargets, refusesEvents atomic.Bool
	// targetRequests counts the requests with users' targets, and targetReports those targets.
	targetRequests, targetReports atomic.Int64
	ids                           sync.Map
	// longestDelay is the longest time from a read of the GPUs to its arrival.
	longestDelay atomic.Int64
}

func (g *usersGateway) ConsumeMetrics(ctx context.Context, metrics pmetric.Metrics) error {
	var ids []string
	for metric, point := range points.All(metrics.ResourceMetrics().At(metrics.ResourceMetrics().Len() - 1)) {
		if metric.Name() == "hw.gpu.memory.usage" {
			g.longestDelay.Store(max(g.longestDelay.Load(), int64(time.Since(point.Timestamp().AsTime()))))
		}
		if _, ofUser := point.Attributes().Get("user.id"); ofUser && metric.Name() == "device_health.watchdog.faults" {
			id, _ := point.Attributes().Get("device_health.target.id")
			ids = append(ids, id.Str())
		}
	}
	if len(ids) == 0 {
		return g.Recorder.ConsumeMetrics(ctx, metrics)
	}
	g.targetRequests.Add(1)
	if g.refusesTargets.Load() {
		return errGatewayBusy
	}
	g.targetReports.Add(int64(len(ids)))
	for _, id := range ids {
		g.ids.Store(id, true)
	}
	return nil
}

func (g *usersGateway) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	if g.refusesEvents.Load() {
		return errGatewayBusy
	}
	return g.Recorder.ConsumeLogs(ctx, logs)
}

func (g *usersGateway) distinctTargets() (count int) {
	for range g.ids.Range {
		count++
	}
	return count
}

// startSharedNode starts the shipped collector as its systemd unit does, with eight GPUs.
func startSharedNode(tb testing.TB, layers ...string) (*fleetNode, *program, *usersGateway) {
	tb.Helper()
	n := newFleetNode(tb, "node-1", nvmltest.H100s(8)...)
	gateway := &usersGateway{Recorder: n.Recorder}
	n.endpoint = serveOTLP(tb, gateway)
	c := n.start([]string{"GOMAXPROCS=1"}, layers...)
	n.Next(gpu0, 1)
	return n, c, gateway
}

func longestID(number int) string { return fmt.Sprintf("%0256d", number) }

// openConnections opens connections as a user and sends a text on each. They stay open, and read nothing.
func (s *testHost) openConnections(uid uintptr, count int, text string) (conns []net.Conn) {
	for range count {
		var conn net.Conn
		eventually(s.tb, func() bool {
			var err error
			conn, err = s.dialAs(uid)
			return err == nil
		})
		s.tb.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, text) // The collector may have closed the connection already.
		conns = append(conns, conn)
	}
	return conns
}

func TestDeviceMetricsDoNotDependOnTargets(t *testing.T) {
	t.Parallel()
	const targets = 1000
	n, _, gateway := startSharedNode(t)
	gateway.refusesTargets.Store(true)
	for i := range targets {
		require.NoError(t, n.api.Register(t.Context(), longestID(i), client.Registration{}))
	}
	eventually(t, func() bool { return gateway.targetRequests.Load() > 0 })
	n.AwaitValue(telemetrytest.Host, "device_health.watchdog.all.watched", targets+1)
	n.Next(gpu0, 1)

	gateway.refusesTargets.Store(false)
	eventually(t, func() bool { return gateway.distinctTargets() == targets })
}

func TestUsersCannotTakeTheMonitorsOpenFiles(t *testing.T) {
	t.Parallel()
	skipUnlessRoot(t)
	const limit = 256
	n, c, _ := startSharedNode(t)
	require.NoError(t, unix.Prlimit(c.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: limit, Max: limit}, nil))

	var refusal error
	for i := 0; refusal == nil && i < limit; i++ {
		refusal = n.api.Register(t.Context(), fmt.Sprint("job-", i), client.Registration{PID: int32(os.Getpid())})
	}
	require.ErrorContains(t, refusal, "limit on open files is 256")
	conns := n.openConnections(60001, limit, "")
	n.openConnections(60002, limit, "")
	n.openConnections(0, limit, "")

	require.NoError(t, conns[0].SetReadDeadline(time.Now().Add(telemetrytest.Timeout)))
	answer, _ := io.ReadAll(conns[0])
	assert.Regexp(t, "(?s)^HTTP/1.1 429.*limit on open files is 256", string(answer))
	for _, api := range []*client.Client{n.clientAs(0), n.clientAs(60003)} {
		health, err := api.Health(t.Context())
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(health.Problems, func(p client.Problem) bool {
			return p.Kind == client.ProblemLimit && strings.Contains(p.Detail, "too many connections")
		}), health.Problems)
	}
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.Process.Pid))
	require.NoError(t, err)
	assert.Less(t, len(open), limit-64)
	assert.Equal(t, "ok", n.Next(gpu0, 2).State())
}
