//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	firstUser      = 60000
	targetsPerUser = 1000
)

// registerAsUsers registers targets with the longest ids, a thousand for each user, and returns those users' clients.
// With withProcess, each target follows a process of its user.
func (s *testHost) registerAsUsers(count int, withProcess bool) (users []*client.Client) {
	registration := client.Registration{StallTimeout: client.Duration(time.Hour)}
	for i := range count {
		if i%targetsPerUser == 0 {
			uid := firstUser + len(users)
			users = append(users, s.clientAs(uintptr(uid)))
			if withProcess {
				registration.PID = s.startProcessAs(uint32(uid))
			}
		}
		require.NoError(s.tb, users[len(users)-1].Register(s.tb.Context(), longestID(i), registration))
	}
	return users
}

func (s *testHost) startProcessAs(uid uint32) int32 {
	sleep := exec.CommandContext(s.tb.Context(), "sleep", "3600")
	sleep.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	require.NoError(s.tb, sleep.Start())
	s.tb.Cleanup(func() { _ = sleep.Wait() }) // It is killed when the context ends.
	return int32(sleep.Process.Pid)
}

// flood makes requests in three ways until the context ends. Most of them are refused.
func flood(ctx context.Context, running *sync.WaitGroup, users []*client.Client) {
	for number, request := range []func(user *client.Client, id string, step uint64){
		func(user *client.Client, id string, step uint64) {
			_, _ = user.Heartbeat(ctx, id, client.Heartbeat{Error: new(watchdog.FaultCrash)})
			_, _ = user.Heartbeat(ctx, id, client.Heartbeat{Progress: &step, QuietFor: new(client.Duration(time.Second))})
		},
		func(user *client.Client, id string, _ uint64) {
			_ = user.Finish(ctx, id, 1)
			_ = user.Register(ctx, id, client.Registration{})
		},
		func(user *client.Client, _ string, _ uint64) { _, _ = user.Targets(ctx) },
	} {
		running.Go(func() {
			for step := uint64(0); ctx.Err() == nil; step++ {
				request(users[number], longestID(number*targetsPerUser+int(step%targetsPerUser)), step)
			}
		})
	}
}

// BenchmarkEveryLimitAtOnce runs the shipped collector with the most targets, connections and queued events that it
// allows, while three users flood it. An operation is ten collections, one second apart.
func BenchmarkEveryLimitAtOnce(b *testing.B) {
	skipUnlessRoot(b)
	n, c, gateway := startSharedNode(b, receiverWith("{collection_interval: 1s}"))
	gateway.refusesEvents.Store(true)
	users := n.registerAsUsers(10_000, true)
	for i := range 10_000 {
		_, err := users[i/targetsPerUser].Heartbeat(b.Context(), longestID(i), client.Heartbeat{Error: new(watchdog.FaultCrash)})
		require.NoError(b, err)
	}
	ctx, stop := context.WithCancel(b.Context())
	var flooding sync.WaitGroup
	flood(ctx, &flooding, users)
	defer flooding.Wait()
	defer stop()

	var headers strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&headers, "%x:\n", i)
	}
	first := len(n.History(gpu0))
	var slowestCheck time.Duration
	for b.Loop() {
		n.openConnections(firstUser+3, 256, "PUT /v1/targets/job HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"+headers.String()+"\r\n")
		n.openConnections(firstUser+4, 256, "PUT /v1/targets/job HTTP/1.1\r\nHost: localhost\r\nContent-Length: 65000\r\n\r\n"+strings.Repeat(" ", 60_000))
		n.openConnections(firstUser+5, 1024, listTargetsRequest)
		n.openConnections(firstUser+6, 1024, listTargetsRequest)
		n.api.Close()
		began := time.Now()
		_, err := n.api.Devices(b.Context())
		require.NoError(b, err)
		slowestCheck = max(slowestCheck, time.Since(began))
		n.openConnections(0, 1024, listTargetsRequest)
		n.Next(gpu0, 10)
	}

	var gap time.Duration
	for history := n.History(gpu0)[first:]; len(history) > 1; history = history[1:] {
		gap = max(gap, history[1].Time.Sub(history[0].Time))
	}
	proc, err := procfs.NewProc(c.Process.Pid)
	require.NoError(b, err)
	memory, err := proc.NewStatus()
	require.NoError(b, err)
	// The resident memory includes the pages of the executable, which the kernel can drop.
	b.ReportMetric(float64(memory.VmHWM)/(1<<20), "peak-resident-MiB")
	b.ReportMetric(float64(memory.VmHWM-memory.RssFile)/(1<<20), "peak-private-MiB")
	b.ReportMetric(float64(time.Duration(gateway.longestDelay.Load()).Milliseconds()), "longest-delay-ms")
	b.ReportMetric(float64(gap.Milliseconds()), "longest-gap-ms")
	b.ReportMetric(float64(slowestCheck.Milliseconds()), "check-ms")
	b.ReportMetric(float64(gateway.distinctTargets()), "targets-delivered")
}

// BenchmarkTargetMetrics measures the collector's CPU time for one collection, with targets that have the longest ids.
func BenchmarkTargetMetrics(b *testing.B) {
	skipUnlessRoot(b)
	for _, targets := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("targets=", targets), func(b *testing.B) {
			n, c, gateway := startSharedNode(b, receiverWith("{collection_interval: 2s, watchdog: {max_targets_per_user: 10000}}"))
			n.registerAsUsers(targets, false)
			eventually(b, func() bool { return gateway.distinctTargets() == targets })
			awaitCollections := func(count int) {
				wanted := gateway.targetReports.Load() + int64(count*targets)
				eventually(b, func() bool { return gateway.targetReports.Load() >= wanted })
			}
			awaitCollections(1)
			before := telemetrytest.CPUTime(b, c.Process.Pid)
			for b.Loop() {
				awaitCollections(3)
			}
			b.ReportMetric(float64(telemetrytest.CPUTime(b, c.Process.Pid)-before)/float64(3*b.N), "ns/op")
		})
	}
}
