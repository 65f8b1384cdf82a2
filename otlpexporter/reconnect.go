package otlpexporter

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configgrpc"
	"go.opentelemetry.io/collector/config/configmiddleware"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	upstream "go.opentelemetry.io/collector/exporter/otlpexporter"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/resolver"
)

// With these limits and their random variation, data arrives within 10 s of the end of an outage.
const (
	maxRetryInterval = 3 * time.Second
	maxConnectDelay  = 2 * time.Second
	connectTimeout   = 5 * time.Second
	// unacknowledgedTimeout closes a connection whose peer has vanished. TCP would wait up to two minutes between its
	// own retries. gRPC sets this timeout only with keepalive.
	unacknowledgedTimeout = 10 * time.Second
	// keepaliveInterval is long, because servers close a connection that pings more often than every five minutes.
	keepaliveInterval = 10 * time.Minute
)

const responseWindow = 64 << 10

func createDefaultConfig() component.Config {
	config := upstream.NewFactory().CreateDefaultConfig().(*upstream.Config)
	config.RetryConfig.InitialInterval = time.Second
	config.RetryConfig.MaxInterval = maxRetryInterval
	return config
}

func createReconnectingMetrics(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Metrics, error) {
	changed, added := addMiddleware(config)
	created, err := upstream.NewFactory().CreateMetrics(ctx, settings, changed)
	return struct {
		reconnecting
		consumer.Metrics
	}{reconnecting{created, added}, created}, err
}

func createReconnectingLogs(ctx context.Context, settings exporter.Settings, config component.Config) (exporter.Logs, error) {
	changed, added := addMiddleware(config)
	created, err := upstream.NewFactory().CreateLogs(ctx, settings, changed)
	return struct {
		reconnecting
		consumer.Logs
	}{reconnecting{created, added}, created}, err
}

// middlewareID names the middleware, which is the only way to give the Collector's exporter options for gRPC.
var middlewareID = component.MustNewID("device_health_reconnect")

type middleware struct {
	component.StartFunc
	component.ShutdownFunc
	options []grpc.DialOption
}

// GetGRPCClientOptions makes the middleware a gRPC client middleware.
func (m middleware) GetGRPCClientOptions(context.Context) ([]grpc.DialOption, error) {
	return m.options, nil
}

// addMiddleware returns a copy of a configuration that refers to the middleware.
func addMiddleware(config component.Config) (*upstream.Config, middleware) {
	changed := *config.(*upstream.Config)
	client := &changed.ClientConfig
	client.Middlewares = slices.Concat([]configmiddleware.Config{{ID: middlewareID}}, client.Middlewares)
	if !client.Keepalive.HasValue() {
		client.Keepalive = configoptional.Some(configgrpc.KeepaliveClientConfig{Time: keepaliveInterval, Timeout: unacknowledgedTimeout})
	}
	delays := backoff.DefaultConfig
	delays.MaxDelay = maxConnectDelay
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: delays, MinConnectTimeout: connectTimeout}),
		// Without a fixed window, gRPC sends a ping after each response to measure the link. The responses are a few bytes.
		grpc.WithStaticConnWindowSize(responseWindow),
	}
	if client.BalancerName == "pick_first" && !strings.HasPrefix(client.Endpoint, "dns:") {
		options = append(options, grpc.WithResolvers(resolveOnConnect{resolver.Get("passthrough")}))
	}
	return &changed, middleware{options: options}
}

// reconnecting is an exporter that finds the middleware among the extensions when it starts.
type reconnecting struct {
	component.Component
	middleware middleware
}

func (r reconnecting) Start(ctx context.Context, host component.Host) error {
	all := extensions{middlewareID: r.middleware}
	maps.Copy(all, host.GetExtensions())
	return r.Component.Start(ctx, all)
}

// extensions is a [component.Host].
type extensions map[component.ID]component.Component

func (e extensions) GetExtensions() map[component.ID]component.Component { return e }

// resolveOnConnect leaves a host name to be resolved at each attempt to connect, which is enough for a client that
// uses one address. gRPC's own resolver waits from 30 s to two minutes before it looks a name up again.
type resolveOnConnect struct{ resolver.Builder }

func (resolveOnConnect) Scheme() string { return "dns" }
