package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"go.opentelemetry.io/collector/config/confighttp"
)

// maxConnectionsPerUser keeps one user from using up the collector's descriptors.
const maxConnectionsPerUser = 1024

func listenOnSocket(ctx context.Context, config *confighttp.ServerConfig) (net.Listener, error) {
	path := config.NetAddr.Endpoint
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), removeIfStale(ctx, path)); err != nil {
		return nil, err
	}
	listener, err := config.ToListener(ctx)
	if err != nil {
		return nil, err
	}
	// Anyone may connect: it is the peer's uid that decides what is allowed.
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &peerListener{Listener: listener, open: map[uint32]int{}}, nil
}

// removeIfStale removes the socket that a killed collector left, and nothing else.
func removeIfStale(ctx context.Context, path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().Type() != os.ModeSocket {
		return fmt.Errorf("%s is there and is no socket: remove it, or choose another endpoint", path)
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

// peerListener learns who is at the other end of each connection.
type peerListener struct {
	net.Listener
	mu   sync.Mutex
	open map[uint32]int
}

// peer is who connected. Its pid is 0 in a pid namespace that cannot be seen from here.
type peer struct {
	uid uint32
	pid int32
}

type peerConn struct {
	net.Conn
	peer
	release func()
}

func (c *peerConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (l *peerListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if who, err := peerOf(conn); err == nil && l.count(who.uid, 1) {
			return &peerConn{Conn: conn, peer: who, release: sync.OnceFunc(func() { l.count(who.uid, -1) })}, nil
		}
		_ = conn.Close()
	}
}

func (l *peerListener) count(uid uint32, change int) (allowed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[uid]+change > maxConnectionsPerUser {
		return false
	}
	if l.open[uid] += change; l.open[uid] == 0 {
		delete(l.open, uid)
	}
	return true
}

func peerOf(conn net.Conn) (who peer, err error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return who, err
	}
	controlErr := raw.Control(func(fd uintptr) { who, err = peerAt(int(fd)) })
	return who, errors.Join(controlErr, err)
}
