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
	// A span and three histograms for each heartbeat would cost more than the heartbeat.
	telemetry.MeterProvider, telemetry.TracerProvider = metricnoop.NewMeterProvider(), tracenoop.NewTracerProvider()
	server, err := config.Server.ToServer(ctx, host.GetExtensions(), telemetry, service.handler(),
		confighttp.WithErrorHandler(func(w http.ResponseWriter, _ *http.Request, message string, status int) { refuse(w, status, message) }))
	if err != nil {
		return nil, fmt.Errorf("api: %w", err)
	}
	server.MaxHeaderBytes = 16 << 10
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if peer, onSocket := conn.(*peerConn); onSocket {
			ctx = context.WithValue(ctx, pidKey{}, peer.pid)
		}
		return context.WithValue(ctx, callerKey{}, callerOf(conn))
	}

	var listener net.Listener
	if config.onSocket() {
		listener, err = listenOnSocket(ctx, &config.Server)
	} else {
		listener, err = config.Server.ToListener(ctx)
	}
	s := &Server{http: server, done: make(chan struct{})}
	if err != nil && config.Optional {
		telemetry.Logger.Warn("The collector goes on without its API", zap.String("problem", err.Error()))
		close(s.done)
		return s, nil
	} else if err != nil {
		return nil, fmt.Errorf("api: %w", err)
	}
	go func() {
		defer close(s.done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			componentstatus.ReportStatus(host, componentstatus.NewFatalErrorEvent(err))
		}
	}()
	return s, nil
}

// Close stops at once: no client may hold up a shutdown.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}

type (
	callerKey struct{}
	pidKey    struct{}
)

// callerOf trusts a TCP connection, whose requests pass an authenticator before they get anywhere.
func callerOf(conn net.Conn) supervisor.Caller {
	self := uint32(os.Geteuid())
	peer, onSocket := conn.(*peerConn)
	if !onSocket {
		return supervisor.Caller{UID: self, Controls: true}
	}
	return supervisor.Caller{UID: peer.uid, Controls: peer.uid == 0 || peer.uid == self}
}
