//go:build linux

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestShippedCollectorConfigsAreValidWithNoEnvironment(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"config.yaml", "gateway.yaml"} {
		command := exec.Command(binary, "validate", "--config", repository+"/deploy/collector/"+file)
		command.Env = []string{}
		succeed(t, command)
	}
}

// tripBreaker registers the target "job" and trips its breaker, which emits one event with the reason.
func (n *fleetNode) tripBreaker(reason string) {
	require.NoError(n.tb, n.api.Register(n.tb.Context(), "job", client.Registration{}))
	require.NoError(n.tb, n.api.Trip(n.tb.Context(), "job", reason))
}

func TestShippedConfigOpensNoPortAndDeliversMetricsAndEventsAfterAnOutageAndAKill(t *testing.T) {
	t.Parallel()
	n := newFleetNode(t, "node-a", nvmltest.H100s(1)...)
	c := n.start([]string{"OTLP_ENDPOINT=" + ownAddress(t)})
	n.tripBreaker("during the outage")
	eventually(t, func() bool { return strings.Contains(c.output(), "Will retry the request") })
	assert.Empty(t, listeningOn(t, c))
	c.end(syscall.SIGKILL)
	killedAt := time.Now()

	n.start(nil)
	assert.Contains(t, n.AwaitEvents("watchdog.breaker", 1)[0].Body, "during the outage")
	eventually(t, func() bool {
		return slices.ContainsFunc(n.History("cpu"), func(d telemetrytest.Device) bool { return d.Time.Before(killedAt) })
	})
}

func TestShippedGatewayDeliversRefusedDataAfterItsBackendRecovers(t *testing.T) {
	t.Parallel()
	var refused, accepted sync.Map
	var recovered atomic.Bool
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if recovered.Load() {
			accepted.Store(r.URL.Path, true)
			return
		}
		refused.Store(r.URL.Path, true)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer backend.Close()
	hasMetricsAndLogs := func(paths *sync.Map) func() bool {
		return func() bool {
			_, metrics := paths.Load("/v1/metrics")
			_, logs := paths.Load("/v1/logs")
			return metrics && logs
		}
	}
	address := ownAddress(t)
	n := newFleetNode(t, "node-a", nvmltest.H100s(1)...)
	startGateway(t, address, []string{"METRICS_EXPORTER=otlp_http", "EVENTS_EXPORTER=otlp_http", "BACKEND_URL=" + backend.URL})
	n.start([]string{"OTLP_ENDPOINT=" + address}, "exporters::otlp_grpc::retry_on_failure::initial_interval: 100ms")
	n.tripBreaker("during the outage")
	eventually(t, hasMetricsAndLogs(&refused))
	recovered.Store(true)
	eventually(t, hasMetricsAndLogs(&accepted))
}
