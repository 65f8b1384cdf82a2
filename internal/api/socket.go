package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"go.opentelemetry.io/collector/config/confighttp"
)

func listenOnSocket(ctx context.Context, config *confighttp.ServerConfig, limiter *connectionLimiter) (net.Listener, error) {
	path := config.NetAddr.Endpoint
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), removeIfStale(ctx, path)); err != nil {
		return nil, err
	}
	listener, err := config.ToListener(ctx)
	if err != nil {
		return nil, err
	}
	// Anyone may connect. The peer's uid determines which requests are allowed.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &peerListener{Listener: listener, limiter: limiter}, nil
}

// removeIfStale removes a socket left by a killed collector. It never removes any other file, or a socket in use.
func removeIfStale(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().Type() != os.ModeSocket {
		return fmt.Errorf("%s exists and is not a socket: remove it, or choose another endpoint", path)
	}
	conn, err := (&net.Dialer{}).DialContext(ctx, "unix", path)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err == nil {
		err = conn.Close()
	}
	return errors.Join(fmt.Errorf("%s is in use: stop the other collector, or choose another endpoint", path), err)
}
