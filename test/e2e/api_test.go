//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// dialAs connects to the test's socket as another user.
func (s *testHost) dialAs(uid uintptr) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The raw system call changes the uid of this thread only, and the thread ends with the goroutine.
		runtime.LockOSThread()
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, ^uintptr(0), uid, ^uintptr(0)); errno != 0 {
			err = errno
			return
		}
		conn, err = net.Dial("unix", s.path("api.sock"))
	}()
	<-done
	return conn, err
}

func skipUnlessRoot(tb testing.TB) {
	if os.Geteuid() != 0 {
		tb.Skip("only root can connect as other users")
	}
}

// clientAs returns a client that connects to the test's socket as another user.
func (s *testHost) clientAs(uid uintptr) *client.Client {
	skipUnlessRoot(s.tb)
	dial := func(context.Context, string, string) (net.Conn, error) { return s.dialAs(uid) }
	c := client.NewHTTP("http://localhost", &http.Client{Transport: &http.Transport{DialContext: dial}})
	s.tb.Cleanup(c.Close)
	return c
}

func httpStatus(err error) int {
	if apiErr, ok := errors.AsType[*client.Error](err); ok {
		return apiErr.Status
	}
	if err != nil {
		return 0
	}
	return http.StatusOK
}

func TestSocketPermissionsFollowThePeersUID(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	ctx := t.Context()
	alice := s.clientAs(60001)
	bob := s.clientAs(60002)
	s.watch("{id: served, progress: {api: {user: 60001}}, stall_timeout: 1h}", receiverWith("{watchdog: {max_targets: 20}}"))
	beat := func(c *client.Client, id string) error {
		_, err := c.Heartbeat(ctx, id, client.Heartbeat{})
		return err
	}

	require.NoError(t, alice.Register(ctx, "hers", client.Registration{}))
	require.NoError(t, beat(alice, "hers"))
	require.NoError(t, beat(alice, "served"))
	require.NoError(t, beat(s.api, "served"))
	for _, err := range []error{beat(s.api, "hers"), beat(bob, "hers"), bob.Finish(ctx, "hers", 1)} {
		assert.Equal(t, http.StatusNotFound, httpStatus(err), "the id belongs to another user")
	}
	_, err := bob.Devices(ctx)
	require.NoError(t, err)
	for what, err := range map[string]error{
		"send a heartbeat to a configured target": beat(bob, "served"), "finish a configured target": bob.Finish(ctx, "served", 1),
		"trip": bob.Trip(ctx, "hers", ""), "reset": bob.Reset(ctx, "served"), "trip an own target": alice.Trip(ctx, "hers", ""),
		"pause": bob.Pause(ctx, time.Minute), "resume": bob.Resume(ctx),
		"track another user's process": bob.Register(ctx, "spy", client.Registration{PID: int32(os.Getpid())}),
	} {
		assert.Equal(t, http.StatusForbidden, httpStatus(err), what)
	}

	require.NoError(t, bob.Register(ctx, "hers", client.Registration{}), "each user has separate ids")
	require.NoError(t, bob.Finish(ctx, "hers", 0))
	require.NoError(t, beat(alice, "hers"))
	assert.Equal(t, http.StatusConflict, httpStatus(bob.Register(ctx, "served", client.Registration{})))

	require.NoError(t, bob.Register(ctx, "first", client.Registration{}))
	require.NoError(t, bob.Register(ctx, "second", client.Registration{}), "a target that has ended is removed to make room")
	assert.Equal(t, http.StatusTooManyRequests, httpStatus(bob.Register(ctx, "third", client.Registration{})))
	require.NoError(t, alice.Register(ctx, "more", client.Registration{}))
}

func TestHeartbeatsWithoutProgressAreAStall(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch(fmt.Sprintf("{id: t, progress: {api: }, stall_timeout: %v, heartbeat_timeout: %v, startup_grace: 1s}", stall, stall))
	step := uint64(0)
	sendHeartbeatsUntil := func(events int, advance uint64) {
		eventually(t, func() bool {
			step += advance
			_, err := s.api.Heartbeat(t.Context(), "t", client.Heartbeat{Progress: &step})
			return err == nil && len(s.watchdogEvents()) >= events
		})
	}
	sendHeartbeatsUntil(1, 0)
	sendHeartbeatsUntil(2, 1)
	_, err := s.api.Heartbeat(t.Context(), "t", client.Heartbeat{Pending: new(false)})
	require.NoError(t, err)
	s.expect("fault stall", "recovery stall", "fault heartbeat_failure")
}

func TestStaleSocketIsReplacedButSocketInUseIsNot(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	s.watch("").end(syscall.SIGKILL)
	require.FileExists(t, s.path("api.sock"))
	s.watch("")
	require.NoError(t, s.api.Register(t.Context(), "job", client.Registration{}))

	second := s.watch("")
	<-second.exited
	assert.Contains(t, second.output(), "api.sock is in use")
	s.api.Close()
	assert.Equal(t, "job", s.stats("job").ID)
}

type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

func TestTCPRequiresAValidToken(t *testing.T) {
	t.Parallel()
	address := freeAddress(t)
	_, otlp := startCollector(t, "{extensions: {bearertokenauth: {token: secret}}, service: {extensions: [bearertokenauth]}}",
		receiverWith(fmt.Sprintf("{backends: {cpu: }, api: {endpoint: %q, auth: {authenticator: bearertokenauth}}}", address)))
	otlp.Next("cpu", 2)
	with := func(token bearer) *client.Client {
		return client.NewHTTP("http://"+address, &http.Client{Transport: token})
	}
	require.NoError(t, with("secret").Resume(t.Context()))
	_, err := with("guess").Devices(t.Context())
	assert.Equal(t, http.StatusUnauthorized, httpStatus(err))
}

func TestClientReadsSnapshotsAndPausesTheGPUs(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	s := newTestHost(t)
	c := s.watch("", receiverWith("{backends: {cuda: }}"))
	s.Next(gpu0, 1)
	snapshots, err := s.api.Devices(t.Context())
	require.NoError(t, err)
	temperature, _ := snapshots[0].Readings.Value(device.Temperature)
	_, hasFan := snapshots[0].Readings.Value(device.FanSpeed)
	assert.Equal(t, []float64{59, 0.94}, []float64{temperature, snapshots[0].Score})
	assert.False(t, hasFan)

	require.NoError(t, s.api.Pause(t.Context(), time.Hour))
	assert.Empty(t, telemetrytest.Probes(t, c.Process.Pid), "no process has the driver open")
	assert.Equal(t, "none,paused", s.Next(gpu0, 5).Verdict())
	assert.Empty(t, telemetrytest.Probes(t, c.Process.Pid))
	require.NoError(t, s.api.Resume(t.Context()))
	s.AwaitState(gpu0, "ok")

	require.NoError(t, s.api.Pause(t.Context(), 500*time.Millisecond))
	s.AwaitState(gpu0, "unknown")
	s.AwaitState(gpu0, "ok")
	assert.Equal(t, watchdog.StateActive, s.stats("probe/cuda").State)
	s.expect()
}
