package api

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
)

const listTargets = "GET /v1/targets HTTP/1.1\r\nHost: localhost\r\n\r\n"

// pipeServer is the complete HTTP server. Its connections are pipes, which work on fake time and have no buffer.
type pipeServer struct {
	*server
	net.Listener
	t        *testing.T
	limiter  *connectionLimiter
	accepted chan net.Conn
}

func withPipeServer(t *testing.T, test func(t *testing.T, s *pipeServer)) {
	synctest.Test(t, func(t *testing.T) {
		s := &pipeServer{server: newServer(t), t: t, accepted: make(chan net.Conn)}
		if s.service.Workloads.FileShares().LimitsConnections() {
			t.Skip("the limit on open files is too low for the usual number of connections")
		}
		s.limiter = newConnectionLimiter(s.service.Workloads)
		built, err := newHTTPServer(context.Background(), new(DefaultConfig()), s.service, s.limiter, componenttest.NewNopHost(), componenttest.NewNopTelemetrySettings())
		require.NoError(t, err)
		go func() { _ = built.Serve(s.limiter.listen(s)) }() // Serve returns when the server is closed.
		defer built.Close()
		test(t, s)
	})
}

func (s *pipeServer) Accept() (net.Conn, error) {
	if conn, open := <-s.accepted; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (s *pipeServer) Close() error {
	close(s.accepted)
	return nil
}

// send opens a connection and sends a text. It reads nothing.
func (s *pipeServer) send(caller supervisor.Caller, text string) net.Conn {
	near, far := net.Pipe()
	s.t.Cleanup(func() { _ = near.Close() })
	s.accepted <- &peerConn{Conn: far, peer: peer{uid: caller.UID}, limiter: s.limiter}
	go func() { _, _ = io.WriteString(near, text) }() // The server may close the connection first.
	synctest.Wait()
	return near
}

// sendAndRead is like send, but reads until the connection is closed. The channel then gets what was read.
func (s *pipeServer) sendAndRead(caller supervisor.Caller, text string) <-chan string {
	conn := s.send(caller, text)
	closed := make(chan string, 1)
	go func() {
		content, _ := io.ReadAll(conn)
		closed <- string(content)
	}()
	synctest.Wait()
	return closed
}

func (s *pipeServer) ask(caller supervisor.Caller, text string) (status int, closes bool) {
	return s.read(s.send(caller, text))
}

// read reads one answer, and closes the connection.
func (s *pipeServer) read(conn net.Conn) (status int, closes bool) {
	defer conn.Close()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(s.t, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	require.NoError(s.t, err)
	return response.StatusCode, response.Close
}

// hold opens connections that send a text, and returns a function that counts those still open.
func (s *pipeServer) hold(caller supervisor.Caller, count int, text string) (open func() int) {
	var all []<-chan string
	for range count {
		all = append(all, s.sendAndRead(caller, text))
	}
	return func() (count int) {
		synctest.Wait()
		for _, closed := range all {
			count += 1 - len(closed)
		}
		return count
	}
}

func TestOpenConnectionsAreLimitedForEachUserAndInAll(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		oldest := s.sendAndRead(alice, "")
		hers := s.hold(alice, 1024, "")
		assert.Equal(t, 1024, hers())
		assert.Regexp(t, "(?s)^HTTP/1.1 429.*user 1001 may have 1024", <-oldest)
		his := s.hold(bob, 1024, "")
		few := s.hold(supervisor.Caller{UID: 1003}, 10, "")
		assert.Equal(t, []int{10, 2048}, []int{few(), hers() + his() + few()})
	})
}

func TestStuckConnectionsKeepNobodyOut(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		admins := s.hold(root, 3, "")
		hers := s.hold(alice, 200, "")
		his := s.hold(bob, 200, "")
		began := time.Now()
		for _, caller := range []supervisor.Caller{root, {UID: 1003}} {
			status, closes := s.ask(caller, listTargets)
			assert.Equal(t, http.StatusOK, status)
			assert.Equal(t, !caller.IsAdmin, closes, "a crowded pool keeps no more connections open")
		}
		assert.Zero(t, time.Since(began))

		status, _ := s.ask(alice, listTargets)
		assert.Equal(t, http.StatusOK, status)
		assert.Equal(t, stuckAfter, time.Since(began))
		assert.Equal(t, []int{3, 127, 128}, []int{admins(), hers(), his()})
	})
}

func TestBurstOfConnectionsIsServedInTurn(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		s.do(alice, "PUT", "targets/job", "")
		var conns []net.Conn
		for range 500 {
			conns = append(conns, s.send(alice, "POST /v1/targets/job/heartbeat HTTP/1.1\r\nHost: localhost\r\n\r\n"))
		}
		for _, conn := range conns {
			status, _ := s.read(conn)
			require.Equal(t, http.StatusOK, status)
		}
	})
}

func TestUnfinishedRequestsAreLimitedInSize(t *testing.T) {
	for name, text := range map[string]string{
		"headers": "PUT /v1/targets/job HTTP/1.1\r\n" + strings.Repeat("a:\r\n", 440),
		"body":    "PUT /v1/targets/job HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000\r\n\r\n" + strings.Repeat(" ", 16_000),
	} {
		t.Run(name, func(t *testing.T) {
			withPipeServer(t, func(t *testing.T, s *pipeServer) {
				assert.Equal(t, 8, s.hold(alice, 20, text)())
				var others []func() int
				for uid := range uint32(40) {
					others = append(others, s.hold(supervisor.Caller{UID: 2000 + uid}, 1, text))
				}
				open := 0
				for _, count := range others {
					open += count()
				}
				assert.LessOrEqual(t, open, 16)
				status, _ := s.ask(bob, listTargets)
				assert.Equal(t, http.StatusOK, status)
			})
		})
	}
}

func TestAnsweredRequestsNoLongerCount(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		large := "GET /v1/targets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000\r\n\r\n" + strings.Repeat(" ", 60_000)
		assert.Equal(t, 1, s.hold(alice, 1, strings.Repeat(large, 10))())
	})
}

func TestCompressedBodyIsRefusedOnTheSocket(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		status, _ := s.ask(alice, "PUT /v1/targets/job HTTP/1.1\r\nHost: localhost\r\nContent-Encoding: zstd\r\n\r\n")
		assert.Equal(t, http.StatusBadRequest, status)
	})
}

func TestClosingAConnectionCausesNoFault(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		s.do(alice, "PUT", "targets/job", `{"heartbeat_timeout": 4, "stall_timeout": 4, "startup_grace": 0}`)
		time.Sleep(3 * time.Second)
		s.hold(alice, 129, "")
		time.Sleep(3 * time.Second)
		assert.Zero(t, s.stats(t, "job").Faults, "the closed connection may have had a heartbeat")
		time.Sleep(2 * time.Second)
		assert.EqualValues(t, 1, s.stats(t, "job").Faults)
	})
}

func TestClientsThatDoNotReadHoldOneAnswerForEachUser(t *testing.T) {
	withPipeServer(t, func(t *testing.T, s *pipeServer) {
		for i := range 200 {
			s.do(alice, "PUT", fmt.Sprint("targets/job-", i), "")
		}
		began := time.Now()
		stuck := s.send(alice, listTargets)
		s.send(alice, listTargets)
		waiting := s.send(alice, listTargets)
		for _, caller := range []supervisor.Caller{root, bob} {
			status, _ := s.ask(caller, listTargets)
			assert.Equal(t, http.StatusOK, status)
		}
		for range requestsPerUser - 3 {
			s.send(alice, listTargets)
		}
		status, _ := s.ask(alice, listTargets)
		assert.Equal(t, http.StatusTooManyRequests, status)
		assert.Zero(t, time.Since(began), "neither other users nor that refusal had to wait")

		response, err := http.ReadResponse(bufio.NewReader(waiting), nil)
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Equal(t, http.StatusTooManyRequests, response.StatusCode)
		assert.Equal(t, turnTimeout, time.Since(began))
		_, err = stuck.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
		status, _ = s.ask(alice, listTargets)
		assert.Equal(t, http.StatusOK, status)
	})
}
