package integration

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// quick makes a test short, and keeps the machine's own errors out of it. The timeout stays long enough for a busy machine.
const quick = "{collection_interval: 50ms, initial_delay: 0s, timeout: 5s, host_name: node-1, kernel_log: {enabled: false}}"

// load returns the receiver's configuration with some layers of YAML applied.
func load(tb testing.TB, layers ...string) (component.Config, error) {
	tb.Helper()
	config := devicehealthreceiver.NewFactory().CreateDefaultConfig()
	return config, telemetrytest.LoadConfig(tb, config, layers...)
}

// running is a started receiver, and what has come out of it.
type running struct {
	*telemetrytest.Recorder
	log  *observer.ObservedLogs
	stop func()
}

func start(tb testing.TB, layers ...string) *running {
	tb.Helper()
	recorder := telemetrytest.NewRecorder(tb)
	r := startWith(tb, recorder, recorder, layers...)
	r.Recorder = recorder
	return r
}

// startWith starts a receiver in the pipelines whose consumers are not nil.
func startWith(tb testing.TB, metrics consumer.Metrics, logs consumer.Logs, layers ...string) *running {
	tb.Helper()
	config, err := load(tb, append([]string{quick}, layers...)...)
	require.NoError(tb, err)
	core, log := observer.New(zap.InfoLevel)
	settings, factory, ctx := receivertest.NewNopSettings(metadata.Type), devicehealthreceiver.NewFactory(), context.Background()
	settings.Logger = zap.New(core)

	var components []component.Component
	add := func(c component.Component, err error) {
		require.NoError(tb, err)
		components = append(components, c)
	}
	if metrics != nil {
		add(factory.CreateMetrics(ctx, settings, config, metrics))
	}
	if logs != nil {
		add(factory.CreateLogs(ctx, settings, config, logs))
	}
	stop := func() {
		for _, c := range components {
			assert.NoError(tb, c.Shutdown(ctx))
		}
	}
	tb.Cleanup(stop)
	for _, c := range components {
		require.NoError(tb, c.Start(ctx, componenttest.NewNopHost()))
	}
	return &running{log: log, stop: stop}
}

// warnings returns what the receiver has logged at warning level or above, with each one's problem.
func (r *running) warnings() []string {
	var lines []string
	for _, entry := range r.log.All() {
		if entry.Level >= zap.WarnLevel {
			problem, _ := entry.ContextMap()["problem"].(string)
			lines = append(lines, entry.Message+": "+problem)
		}
	}
	return lines
}
