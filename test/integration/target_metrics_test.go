package integration

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestDeviceMetricsDoNotWaitForAConsumerThatBlocksOnTargets(t *testing.T) {
	dir := t.TempDir()
	var targets []string
	for i := range 101 {
		targets = append(targets, fmt.Sprintf("{id: job-%03d, process: {pid_file: %s/pid}}", i, dir))
	}
	recorder := telemetrytest.NewRecorder(t)
	blocked := make(chan struct{})
	block := sync.OnceFunc(func() { close(blocked) })
	next, err := consumer.NewMetrics(func(ctx context.Context, metrics pmetric.Metrics) error {
		for _, point := range points.All(metrics.ResourceMetrics().At(metrics.ResourceMetrics().Len() - 1)) {
			if id, ok := point.Attributes().Get("device_health.target.id"); ok && id.Str() == "job-100" {
				block()
				<-ctx.Done()
				return ctx.Err()
			}
		}
		return recorder.ConsumeMetrics(ctx, metrics)
	})
	require.NoError(t, err)
	startWith(t, next, nil, "{backends: {cpu: }, watchdog: {targets: ["+strings.Join(targets, ", ")+"]}}")

	<-blocked
	recorder.Next("cpu", 3)
	host := recorder.Next(telemetrytest.Host, 1).Values
	assert.InDelta(t, 101, host["device_health.watchdog.all.watched"], 0)
	assert.Contains(t, host, "device_health.watchdog.faults{job-099}", "the first configured targets are sent with the devices")
}
