// Package otlpexporter is the Collector's otlp_grpc exporter, with the same name and configuration, and two differences.
//
// The metrics of users' targets are sent at once, on their own connection, and are never queued or retried.
// They can be a thousand times the size of the device metrics, so in an outage they would fill the queue.
//
// It resumes within seconds after an outage. gRPC waits up to two minutes between attempts to connect, and the
// Collector has no setting for that.
package otlpexporter

import (
	"context"
	"errors"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	upstream "go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/xexporter"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/delivery"
)

// NewFactory returns the factory of the otlp_grpc exporter.
func NewFactory() exporter.Factory {
	base := upstream.NewFactory().(xexporter.Factory)
	return xexporter.NewFactory(base.Type(), createDefaultConfig,
		xexporter.WithDeprecatedTypeAlias(component.MustNewType("otlp")),
		xexporter.WithMetrics(createMetrics, base.MetricsStability()),
		xexporter.WithLogs(createReconnectingLogs, base.LogsStability()),
		xexporter.WithTraces(base.CreateTraces, base.TracesStability()),
		xexporter.WithProfiles(base.CreateProfiles, base.ProfilesStability()),
	)
}

func createMetrics(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Metrics, error) {
	configured, err := createReconnectingMetrics(ctx, settings, config)
	if err != nil {
		return nil, err
	}
	directConfig := *config.(*upstream.Config)
	directConfig.QueueConfig = configoptional.None[exporterhelper.QueueBatchConfig]()
	directConfig.RetryConfig.Enabled = false
	direct, err := createReconnectingMetrics(ctx, settings, &directConfig)
	if err != nil {
		return nil, err
	}
	return &metricsExporter{Metrics: configured, direct: direct}, nil
}

type metricsExporter struct {
	exporter.Metrics
	direct exporter.Metrics
	// startDirect runs at the first request that needs it, so that a node without such requests has no second connection.
	startDirect func() error
}

// Start implements [component.Component].
func (e *metricsExporter) Start(ctx context.Context, host component.Host) error {
	e.startDirect = sync.OnceValue(func() error { return e.direct.Start(context.WithoutCancel(ctx), host) })
	return e.Metrics.Start(ctx, host)
}

// ConsumeMetrics implements [exporter.Metrics].
func (e *metricsExporter) ConsumeMetrics(ctx context.Context, metrics pmetric.Metrics) error {
	if !delivery.IsBestEffort(ctx) {
		return e.Metrics.ConsumeMetrics(ctx, metrics)
	}
	if err := e.startDirect(); err != nil {
		return err
	}
	return e.direct.ConsumeMetrics(ctx, metrics)
}

// Shutdown implements [component.Component].
func (e *metricsExporter) Shutdown(ctx context.Context) error {
	return errors.Join(e.direct.Shutdown(ctx), e.Metrics.Shutdown(ctx))
}
