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

// baseConfig collects often, so that tests are short, and ignores the machine's real kernel log. Its timeout is long enough for a busy machine.
const baseConfig = "{collection_interval: 50ms, initial_delay: 0s, timeout: 5s, host_name: node-1, kernel_log: {enabled: false}}"

// hangTimeout is for tests that wait for a timeout to expire. A healthy read on a busy machine must take much less than this.
const hangTimeout = "timeout: 3s"

// loadConfig returns the receiver's configuration with some layers of YAML applied.
func loadConfig(tb testing.TB, layers ...string) (component.Config, error) {
	tb.Helper()
	config := devicehealthreceiver.NewFactory().CreateDefaultConfig()
	return config, telemetrytest.LoadConfig(tb, config, layers...)
}

// testReceiver is a started receiver, with its recorded metrics, events and log.
type testReceiver struct {
	*telemetrytest.Recorder
	log  *observer.ObservedLogs
	stop func()
}

func start(tb testing.TB, layers ...string) *testReceiver {
	tb.Helper()
	recorder := telemetrytest.NewRecorder(tb)
	r := startWith(tb, recorder, recorder, layers...)
	r.Recorder = recorder
	return r
}

// startWith starts a receiver in the pipelines whose consumers are not nil.
func startWith(tb testing.TB, metrics consumer.Metrics, logs consumer.Logs, layers ...string) *testReceiver {
	tb.Helper()
	config, err := loadConfig(tb, append([]string{baseConfig}, layers...)...)
	require.NoError(tb, err)
	core, log := observer.New(zap.InfoLevel)
	ctx := context.Background()
	factory := devicehealthreceiver.NewFactory()
	settings := receivertest.NewNopSettings(metadata.Type)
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
	return &testReceiver{log: log, stop: stop}
}

// warnings returns the receiver's log messages at warning level or above, each followed by its "problem" field.
func (r *testReceiver) warnings() []string {
	var lines []string
	for _, entry := range r.log.All() {
		if entry.Level >= zap.WarnLevel {
			problem, _ := entry.ContextMap()["problem"].(string)
			lines = append(lines, entry.Message+": "+problem)
		}
	}
	return lines
}
