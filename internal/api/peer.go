package api

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	// maxReadAhead limits what the server reads beyond the current request. Those bytes count for that request, not for their own.
	maxReadAhead = 512
	// lineCost is added to the size of each line, because a parsed header takes far more memory than its text.
	lineCost = 32
	// sendBufferSize limits the kernel's memory for an answer that is not read, which counts as the collector's.
	sendBufferSize = 16 << 10
)

// peerListener identifies the peer of each connection to a unix socket.
type peerListener struct {
	net.Listener
	limiter *connectionLimiter
}

// peer is the process that connected. pid is 0 if its pid namespace is not visible to the collector.
type peer struct {
	uid uint32
	pid int32
}

type peerConn struct {
	net.Conn
	peer
	limiter *connectionLimiter
	written atomic.Bool
}

func (c *peerConn) Read(buffer []byte) (int, error) {
	count, err := c.Conn.Read(buffer[:min(len(buffer), maxReadAhead)])
	if count > 0 {
		c.limiter.received(c, count+lineCost*bytes.Count(buffer[:count], []byte{'\n'}))
	}
	return count, err
}

func (c *peerConn) Write(content []byte) (int, error) {
	c.written.Store(true)
	return c.Conn.Write(content)
}

func (l *peerListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		socket := conn.(*net.UnixConn)
		remote, err := peerOf(socket)
		if errors.Join(err, socket.SetWriteBuffer(sendBufferSize)) == nil {
			return &peerConn{Conn: conn, peer: remote, limiter: l.limiter}, nil
		}
		_ = conn.Close()
	}
}

func peerOf(conn *net.UnixConn) (remote peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return remote, err
	}
	controlErr := raw.Control(func(fd uintptr) { remote, err = socketPeer(int(fd)) })
	return remote, errors.Join(controlErr, err)
}

// refuse closes a connection without blocking. It sends the reason if nothing was sent before, because only then is there sure to be room.
func refuse(conn net.Conn, reason error) {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	if socket, ok := conn.(*peerConn); ok && !socket.written.Swap(true) {
		body, _ := json.Marshal(client.Error{Message: reason.Error()})
		const head = "HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nRetry-After: 1\r\nContent-Type: application/json\r\n"
		_, _ = fmt.Fprintf(socket.Conn, head+"Content-Length: %d\r\n\r\n%s", len(body), body) // The client may have gone.
	}
	_ = conn.Close()
}
