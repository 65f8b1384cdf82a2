//go:build unix

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// fixture runs the tool with its two default sockets in a temporary directory.
type fixture struct {
	t                        *testing.T
	dir                      string
	userSocket, systemSocket string
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	dir, err := os.MkdirTemp("", "cli") // A socket's path must be short.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv(socketEnvVar, "")
	return &fixture{t: t, dir: dir, userSocket: filepath.Join(dir, "user.sock"), systemSocket: filepath.Join(dir, "system.sock")}
}

type result struct {
	status   int
	out, err string
}

func (f *fixture) file(name string) *os.File {
	file, err := os.Create(filepath.Join(f.dir, name))
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (f *fixture) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(content)
}

func (f *fixture) tool() *Tool {
	return &Tool{Version: "v1.2.3", Sockets: locate.Sockets{f.userSocket, f.systemSocket}, In: f.file("in"), Out: f.file("out"), Err: f.file("err")}
}

// run executes a command line, split at spaces. Two single quotes are an empty argument.
func (f *fixture) run(line string) result {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	status := f.tool().Execute(context.Background(), args)
	return result{status, f.read("out"), f.read("err")}
}

// fakeCollector returns preset answers, and records the requests that would change something.
type fakeCollector struct {
	*http.Server
	mu       sync.Mutex
	host     client.Devices
	targets  []watchdog.TargetStats
	apiErr   *client.Error
	requests []string
}

func (f *fixture) serve(socket string, snapshots ...device.Snapshot) *fakeCollector {
	listener, err := net.Listen("unix", socket)
	require.NoError(f.t, err)
	collector := &fakeCollector{host: client.Devices{Time: now, StaleAfter: client.Duration(35 * time.Second), Devices: snapshots}}
	collector.Server = &http.Server{Handler: collector, ReadHeaderTimeout: time.Minute}
	go func() { _ = collector.Serve(listener) }()
	f.t.Cleanup(func() { _ = collector.Close() })
	return collector
}

func (c *fakeCollector) update(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *fakeCollector) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch encoder := json.NewEncoder(w); {
	case c.apiErr != nil:
		w.WriteHeader(c.apiErr.Status)
		_ = encoder.Encode(c.apiErr)
	case request.URL.Path == "/v1/devices":
		_ = encoder.Encode(c.host)
	case request.URL.Path == "/v1/targets":
		_ = encoder.Encode(client.Targets{Targets: c.targets})
	default:
		body, _ := io.ReadAll(request.Body)
		c.requests = append(c.requests, fmt.Sprintf("%s %s %s", request.Method, strings.TrimPrefix(request.RequestURI, "/v1/"), body))
		_ = encoder.Encode(client.BreakerAnswer{})
	}
}

var now = time.Date(2026, 1, 2, 12, 0, 0, 0, time.Local)

// gpu returns the snapshot of a healthy GPU at 60 C, with the given changes applied.
func gpu(index int, changes ...func(*device.Snapshot)) device.Snapshot {
	s := device.Snapshot{
		Identity: device.Identity{ID: fmt.Sprintf("GPU-ab%d-cd", index), Name: "H100", Index: index, PCIAddress: fmt.Sprintf("0000:1%x:00.0", 10+index)},
		Time:     now, Availability: device.AvailabilityOnline, Score: 0.94, Status: device.StatusHealthy, Message: "No fault",
		Fault: device.Fault{State: device.StateOK}, Readings: device.Readings{{Sensor: device.Temperature, Value: 60}},
	}
	for _, change := range changes {
		change(&s)
	}
	return s
}

func withVerdict(state device.State, score float64, message string) func(*device.Snapshot) {
	return func(s *device.Snapshot) {
		s.Fault.State = state
		s.Score = score
		s.Message = message
	}
}

func paused(s *device.Snapshot) {
	s.Availability = device.AvailabilityUnknown
	s.Status = device.StatusUnknown
	s.Readings = nil
	s.Message = "Paused"
	s.Fault = device.Fault{Reason: device.ReasonPaused}
}

func stale(s *device.Snapshot) { s.Time = now.Add(-time.Minute) }

func instanceOf(parent int) func(*device.Snapshot) {
	return func(s *device.Snapshot) {
		s.Identity = device.Identity{ID: "MIG-1", Index: -1, Parent: gpu(parent).ID}
		s.Readings = nil
	}
}
