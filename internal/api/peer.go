package api

import (
	"errors"
	"net"
	"sync"
)

// peerListener identifies the peer of each connection, and limits the connections of each user.
type peerListener struct {
	net.Listener
	mu   sync.Mutex
	open map[uint32]int
}

// peer is the process that connected. pid is 0 if its pid namespace is not visible to the collector.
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
		remote, err := peerOf(conn)
		if err != nil || !l.acquire(remote.uid) {
			_ = conn.Close()
			continue
		}
		return &peerConn{Conn: conn, peer: remote, release: sync.OnceFunc(func() { l.release(remote.uid) })}, nil
	}
}

// acquire counts a new connection of the user. It returns false if the user is at the limit.
func (l *peerListener) acquire(uid uint32) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open[uid] >= maxConnectionsPerUser {
		return false
	}
	l.open[uid]++
	return true
}

func (l *peerListener) release(uid uint32) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[uid]--
	if l.open[uid] == 0 {
		delete(l.open, uid)
	}
}

func peerOf(conn net.Conn) (remote peer, err error) {
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return remote, err
	}
	controlErr := raw.Control(func(fd uintptr) { remote, err = socketPeer(int(fd)) })
	return remote, errors.Join(controlErr, err)
}
