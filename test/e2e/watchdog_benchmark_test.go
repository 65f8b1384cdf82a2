//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// registerSilentTargets registers targets that send no heartbeats, to make the stored state large.
func (s *testHost) registerSilentTargets(count int) {
	for i := range count {
		require.NoError(s.tb, s.api.Register(s.tb.Context(), fmt.Sprint("job-", i), client.Registration{StallTimeout: client.Duration(time.Hour)}))
	}
}

var noMetrics = receiverWith("{collection_interval: 1h, initial_delay: 1h}")

// BenchmarkKillToEvent measures the time from a SIGKILL until the fault is stored and received over OTLP.
func BenchmarkKillToEvent(b *testing.B) {
	for _, others := range []int{0, 10_000} {
		b.Run(fmt.Sprint(others, "OtherTargets"), func(b *testing.B) {
			s := newTestHost(b)
			s.startWorker()
			s.watch("{id: t, process: {pid_file: DIR/pid}, poll_interval: 50ms, breaker: {failures: 1000}}", withStorage, noMetrics)
			s.registerSilentTargets(others)
			var delays []time.Duration
			for b.Loop() {
				// A poll must first find the new worker. The pidfd then reports its exit.
				time.Sleep(100 * time.Millisecond)
				began := time.Now()
				s.signal(syscall.SIGKILL)
				delays = append(delays, s.AwaitEvents("watchdog.fault", len(delays)+1)[len(delays)].Received.Sub(began))
				s.startWorker()
				s.AwaitEvents("watchdog.recovery", len(delays))
			}
			reportDelays(b, delays)
		})
	}
}

// BenchmarkStallToEvent measures the time from a stall's deadline until its event is received over OTLP.
func BenchmarkStallToEvent(b *testing.B) {
	const timeout = 200 * time.Millisecond
	s := newTestHost(b)
	s.watch(fmt.Sprintf("{id: t, progress: {api: }, stall_timeout: %v, startup_grace: 1s, breaker: {failures: 1000}}", timeout), withStorage, noMetrics)
	s.AwaitEvents("watchdog.fault", 1)
	var delays []time.Duration
	for step := uint64(0); b.Loop(); {
		var deadline time.Time
		for range 2 {
			step++
			deadline = time.Now().Add(timeout)
			_, err := s.api.Heartbeat(b.Context(), "t", client.Heartbeat{Progress: &step})
			require.NoError(b, err)
		}
		delays = append(delays, s.AwaitEvents("watchdog.fault", len(delays)+2)[len(delays)+1].Received.Sub(deadline))
	}
	reportDelays(b, delays)
}

// BenchmarkHeartbeats uses a minimal HTTP client, because the client shares the CPUs with the collector.
func BenchmarkHeartbeats(b *testing.B) {
	s := newTestHost(b)
	s.watch("", withStorage, noMetrics)
	s.registerSilentTargets(100)
	var senders atomic.Int64
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		conn, err := net.Dial("unix", s.path("api.sock"))
		if err != nil {
			b.Error(err)
			return
		}
		defer conn.Close()
		id := senders.Add(1) % 100
		answers := bufio.NewReader(conn)
		for step := 0; pb.Next(); step++ {
			fmt.Fprintf(conn, "POST /v1/targets/job-%d/heartbeat HTTP/1.1\r\nHost: localhost\r\nContent-Length: 24\r\n\r\n{\"progress\": %10d}", id, step)
			response, err := http.ReadResponse(answers, nil)
			if err != nil || response.StatusCode != http.StatusOK {
				b.Error(response, err)
				return
			}
			_, _ = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "heartbeats/s")
}
