// Package api serves the local API: JSON over HTTP, on a unix socket or on TCP.
package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/config/confighttp"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

// Server is a running API.
type Server struct {
	http *http.Server
	done chan struct{}
}

// Start listens and serves.
func Start(ctx context.Context, config *Config, service *Service, host component.Host, telemetry component.TelemetrySettings) (*Server, error) {
	limiter := newConnectionLimiter(service.Workloads)
	server, err := newHTTPServer(ctx, config, service, limiter, host, telemetry)
	if err != nil {
		return nil, fmt.Errorf("api: %w", err)
	}
	var listener net.Listener
	if config.onSocket() {
		listener, err = listenOnSocket(ctx, &config.Server, limiter)
	} else {
		listener, err = config.Server.ToListener(ctx)
	}
	s := &Server{http: server, done: make(chan struct{})}
	if err != nil && config.Optional {
		telemetry.Logger.Warn("Cannot start the API; the collector continues without it", zap.String("problem", err.Error()))
		close(s.done)
		return s, nil
	}
	if err != nil {
		return nil, fmt.Errorf("api: %w", err)
	}
	go func() {
		defer close(s.done)
		if err := server.Serve(limiter.listen(listener)); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	}()
	return s, nil
}

func newHTTPServer(ctx context.Context, config *Config, service *Service, limiter *connectionLimiter, host component.Host, telemetry component.TelemetrySettings) (*http.Server, error) {
	// A span and three histograms for each heartbeat would cost more than the heartbeat.
	telemetry.MeterProvider = metricnoop.NewMeterProvider()
	telemetry.TracerProvider = tracenoop.NewTracerProvider()
	settings := config.Server
	if config.onSocket() && settings.CompressionAlgorithms == nil {
		// Any user can connect, and a decompressor can take megabytes for a body of a few bytes.
		settings.CompressionAlgorithms = []string{""}
	}
	server, err := settings.ToServer(ctx, host.GetExtensions(), telemetry, limiter.closeAfterAnswerIfCrowded(service.handler()),
		confighttp.WithErrorHandler(func(w http.ResponseWriter, _ *http.Request, message string, status int) {
			writeError(w, status, message)
		}))
	if err != nil {
		return nil, err
	}
	server.MaxHeaderBytes = 16 << 10
	server.ConnState = limiter.track
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if peer, onSocket := conn.(*peerConn); onSocket {
			ctx = context.WithValue(ctx, pidKey{}, peer.pid)
		}
		return context.WithValue(ctx, callerKey{}, callerOf(conn))
	}
	return server, nil
}

// Close stops the server immediately, so that no client can delay a shutdown.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}

type (
	callerKey struct{}
	pidKey    struct{}
)

// callerOf gives full control to a TCP connection, because its requests must first pass an authenticator.
func callerOf(conn net.Conn) supervisor.Caller {
	self := uint32(os.Geteuid())
	peer, onSocket := conn.(*peerConn)
	if !onSocket {
		return supervisor.Caller{UID: self, IsAdmin: true}
	}
	return supervisor.Caller{UID: peer.uid, IsAdmin: peer.uid == 0 || peer.uid == self}
}
