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

// rig is a tool whose two default sockets are the test's own.
type rig struct {
	t            *testing.T
	dir          string
	user, system string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	dir, err := os.MkdirTemp("", "cli") // A socket's path must be short.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv(socketVariable, "")
	return &rig{t: t, dir: dir, user: filepath.Join(dir, "user.sock"), system: filepath.Join(dir, "system.sock")}
}

type result struct {
	status   int
	out, err string
}

func (r *rig) file(name string) *os.File {
	file, err := os.Create(filepath.Join(r.dir, name))
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(content)
}

func (r *rig) tool() *Tool {
	return &Tool{Version: "v1.2.3", Sockets: locate.Sockets{r.user, r.system}, In: r.file("in"), Out: r.file("out"), Err: r.file("err")}
}

// run splits a command line at its spaces. Two single quotes are an empty argument.
func (r *rig) run(line string) result {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	status := r.tool().Execute(context.Background(), args)
	return result{status, r.read("out"), r.read("err")}
}

// fake is a collector that answers as it is told to, and notes the requests that would change something.
type fake struct {
	*http.Server
	mu       sync.Mutex
	host     client.Devices
	targets  []watchdog.TargetStats
	refusal  *client.Error
	requests []string
}

func (r *rig) serve(socket string, snapshots ...device.Snapshot) *fake {
	listener, err := net.Listen("unix", socket)
	require.NoError(r.t, err)
	f := &fake{host: client.Devices{Time: now, StaleAfter: client.Duration(35 * time.Second), Devices: snapshots}}
	f.Server = &http.Server{Handler: f, ReadHeaderTimeout: time.Minute}
	go func() { _ = f.Serve(listener) }()
	r.t.Cleanup(func() { _ = f.Close() })
	return f
}

func (f *fake) change(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch encoder := json.NewEncoder(w); {
	case f.refusal != nil:
		w.WriteHeader(f.refusal.Status)
		_ = encoder.Encode(f.refusal)
	case r.URL.Path == "/v1/devices":
		_ = encoder.Encode(f.host)
	case r.URL.Path == "/v1/targets":
		_ = encoder.Encode(client.Targets{Targets: f.targets})
	default:
		body, _ := io.ReadAll(r.Body)
		f.requests = append(f.requests, fmt.Sprintf("%s %s %s", r.Method, strings.TrimPrefix(r.RequestURI, "/v1/"), body))
		_ = encoder.Encode(client.BreakerAnswer{})
	}
}

var now = time.Date(2026, 1, 2, 12, 0, 0, 0, time.Local)

// gpu is a sound one at 60 C, with some changes.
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

func judged(state device.State, score float64, message string) func(*device.Snapshot) {
	return func(s *device.Snapshot) { s.Fault.State, s.Score, s.Message = state, score, message }
}

func unseen(s *device.Snapshot) {
	s.Availability, s.Status, s.Readings, s.Message = device.AvailabilityUnknown, device.StatusUnknown, nil, "Paused"
	s.Fault = device.Fault{Reason: device.ReasonPaused}
}

func old(s *device.Snapshot) { s.Time = now.Add(-time.Minute) }

func instanceOf(parent int) func(*device.Snapshot) {
	return func(s *device.Snapshot) {
		s.Identity, s.Readings = device.Identity{ID: "MIG-1", Index: -1, Parent: gpu(parent).ID}, nil
	}
}
