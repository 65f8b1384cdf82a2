package otlpexporter

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/exporter"
	upstream "go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/delivery"
)

func TestBestEffortRequestIsNotQueuedInAnOutage(t *testing.T) {
	gateway, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer gateway.Close()
	go func() {
		for conn, err := gateway.Accept(); err == nil; conn, err = gateway.Accept() {
			_ = conn.Close()
		}
	}()

	factory := NewFactory()
	config := factory.CreateDefaultConfig().(*upstream.Config)
	config.ClientConfig.Endpoint = gateway.Addr().String()
	config.ClientConfig.TLS.Insecure = true
	settings := exporter.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	created, err := factory.CreateMetrics(t.Context(), settings, config)
	require.NoError(t, err)
	require.NoError(t, created.Start(t.Context(), componenttest.NewNopHost()))

	require.NoError(t, created.ConsumeMetrics(t.Context(), pmetric.NewMetrics()), "an ordinary request is queued")
	require.Error(t, created.ConsumeMetrics(delivery.BestEffort(t.Context()), pmetric.NewMetrics()))
	require.NoError(t, created.Shutdown(t.Context()))
}
