package integration

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestThisHostAndThisProcessAreReported(t *testing.T) {
	r := start(t, "backends: {cpu: }")
	host := r.Await("cpu", func(d telemetrytest.Device) bool { return d.Values["system.cpu.utilization{user}"] > 0 })
	assert.Equal(t, map[string]string{"host.name": "node-1"}, host.Resource)
	assert.Equal(t, "ok", host.State())
	assert.InDelta(t, host.Values["system.memory.limit"], host.Values["system.memory.usage{used}"]+host.Values["system.memory.usage{free}"], 0)

	self := r.Next(fmt.Sprint("process-", os.Getpid()), 1)
	assert.Equal(t, fmt.Sprint(os.Getpid()), self.Resource["process.pid"])
	for _, series := range []string{"process.memory.usage", "process.thread.count", "device_health.process.memory.heap", "device_health.score"} {
		assert.Positive(t, self.Values[series], series)
	}
	assert.Contains(t, self.Values, "go.memory.gc.cycles")
	assert.Empty(t, r.Events(""))
}

func TestWatchdogMetricsAreReportedWithNoBackends(t *testing.T) {
	r := start(t, "backends: {}")
	assert.Contains(t, r.Next(telemetrytest.Host, 3).Values, "device_health.watchdog.all.watched")
	assert.Empty(t, r.IDs())
}

func TestMetricsCanBeTurnedOff(t *testing.T) {
	r := start(t, "{backends: {cpu: }, metrics: {system.memory.limit: {enabled: false}}, resource_attributes: {host.name: {enabled: false}}}")
	host := r.Next("cpu", 1)
	assert.NotContains(t, host.Values, "system.memory.limit")
	assert.Contains(t, host.Values, "system.memory.usage{used}")
	assert.Empty(t, host.Resource)
}

// blockedConsumer returns a consumer that blocks until its context ends, and a channel that is closed at its first call.
func blockedConsumer(t *testing.T) (consumer.Metrics, <-chan struct{}) {
	entered := make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	next, err := consumer.NewMetrics(func(ctx context.Context, _ pmetric.Metrics) error {
		enter()
		<-ctx.Done()
		return ctx.Err()
	})
	require.NoError(t, err)
	return next, entered
}

func TestShutdownDoesNotWaitForABlockedConsumer(t *testing.T) {
	next, entered := blockedConsumer(t)
	r := startWith(t, next, nil, "backends: {cpu: }")
	<-entered
	stopped := make(chan struct{})
	go func() {
		r.stop()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(telemetrytest.Timeout):
		t.Fatal("Shutdown did not return")
	}
}
