package otlpexporter

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configmiddleware"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	upstream "go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"
)

type acceptingLogs struct {
	plogotlp.UnimplementedGRPCServer
}

func (*acceptingLogs) Export(context.Context, plogotlp.ExportRequest) (plogotlp.ExportResponse, error) {
	return plogotlp.NewExportResponse(), nil
}

type acceptingMetrics struct {
	pmetricotlp.UnimplementedGRPCServer
}

func (*acceptingMetrics) Export(context.Context, pmetricotlp.ExportRequest) (pmetricotlp.ExportResponse, error) {
	return pmetricotlp.NewExportResponse(), nil
}

// gatewayAfter returns a host whose extension "dialer" connects to a gateway in memory, which is away at first.
func gatewayAfter(t *testing.T, outage time.Duration) component.Host {
	listener, server := bufconn.Listen(1<<16), grpc.NewServer()
	plogotlp.RegisterGRPCServer(server, &acceptingLogs{})
	pmetricotlp.RegisterGRPCServer(server, &acceptingMetrics{})
	go func() { _ = server.Serve(listener) }() // Serve returns when the server is stopped.
	t.Cleanup(server.Stop)
	var back atomic.Bool
	time.AfterFunc(outage, func() { back.Store(true) })
	dial := grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		if !back.Load() {
			return nil, errors.New("connection refused")
		}
		return listener.DialContext(ctx)
	})
	return extensions{component.MustNewID("dialer"): middleware{options: []grpc.DialOption{dial}}}
}

func TestDataArrivesWithinTenSecondsOfAnOutage(t *testing.T) {
	factory := NewFactory()
	settings := exporter.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: componenttest.NewNopTelemetrySettings()}
	config := factory.CreateDefaultConfig().(*upstream.Config)
	config.ClientConfig.Endpoint = "127.0.0.1:1"
	config.ClientConfig.TLS.Insecure = true
	config.ClientConfig.BalancerName = "pick_first"
	config.ClientConfig.Middlewares = []configmiddleware.Config{{ID: component.MustNewID("dialer")}}
	config.QueueConfig = configoptional.None[exporterhelper.QueueBatchConfig]()
	config.RetryConfig.MaxElapsedTime = 0

	for outage := 200 * time.Second; outage < 400*time.Second; outage += 41 * time.Second {
		synctest.Test(t, func(t *testing.T) {
			metrics, err := factory.CreateMetrics(t.Context(), settings, config)
			require.NoError(t, err)
			logs, err := factory.CreateLogs(t.Context(), settings, config)
			require.NoError(t, err)
			check := func(c component.Component, send func() error) {
				began := time.Now()
				require.NoError(t, c.Start(t.Context(), gatewayAfter(t, outage)))
				require.NoError(t, send())
				assert.WithinRange(t, time.Now(), began.Add(outage), began.Add(outage+10*time.Second))
				require.NoError(t, c.Shutdown(t.Context()))
			}
			check(metrics, func() error { return metrics.ConsumeMetrics(t.Context(), pmetric.NewMetrics()) })
			check(logs, func() error { return logs.ConsumeLogs(t.Context(), plog.NewLogs()) })
		})
	}
}
