//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// worker is a script that logs a step every 50 ms unless the file "hang" exists. If the file "forks"
// exists, it starts two children that ignore SIGTERM. All of them exit when the directory is removed.
const worker = `
dir=$(dirname "$0")
if [ -e "$dir/forks" ]; then
  for _ in 1 2; do (trap '' TERM; while [ -d "$dir" ]; do sleep 0.1; done) & echo $! >>"$dir/children"; done
fi
echo $$ >"$dir/pid.new" && mv "$dir/pid.new" "$dir/pid"
while [ -d "$dir" ]; do
  [ -e "$dir/hang" ] || echo "step $((step += 1))" >>"$dir/log"
  echo "still here" >>"$dir/log"
  sleep 0.05
done
`

// restartScript is a restart script that starts a worker. It fails while the file "broken" exists.
const restartScript = `
dir=$(dirname "$0")
echo "asked $*" >>"$dir/restarts"
if [ -e "$dir/broken" ]; then echo "no room on the device" >&2; exit 7; fi
rm -f "$dir/hang"
sh "$dir/worker.sh" &
echo "started"
`

const actionsGateFlag = "--feature-gates=receiver.device_health.actions"

// testHost is the fixture for one host: a directory with the worker's files, the collector's
// socket and its storage, and an OTLP server that records what the collector sends.
type testHost struct {
	*telemetrytest.Recorder
	tb       testing.TB
	dir      string
	endpoint string
	api      *client.Client
}

func newTestHost(tb testing.TB) *testHost {
	tb.Helper()
	// A socket's path must be short, and other users must be able to reach it.
	dir, err := os.MkdirTemp("", "site")
	require.NoError(tb, err)
	require.NoError(tb, os.Chmod(dir, 0o755))
	s := &testHost{Recorder: telemetrytest.NewRecorder(tb), tb: tb, dir: dir, api: client.New(dir + "/api.sock")}
	tb.Cleanup(func() {
		s.api.Close()
		eventually(tb, func() bool { return os.RemoveAll(dir) == nil })
	})
	s.endpoint = serveOTLP(tb, s.Recorder)
	telemetrytest.Tree(tb, dir, map[string]string{"worker.sh": worker, "restart.sh": restartScript})
	return s
}

// expand replaces DIR and USER in a piece of configuration.
func (s *testHost) expand(text string) string {
	return strings.NewReplacer("DIR", s.dir, "USER", strconv.Itoa(os.Getuid())).Replace(text)
}

// withStorage adds file storage. It disables the exporter's queue, whose content would be lost when the collector is killed.
const withStorage = `{extensions: {file_storage: {directory: DIR}}, service: {extensions: [file_storage]},
	receivers: {device_health: {storage: file_storage}}, exporters: {otlp_grpc: {sending_queue: {enabled: false}}}}`

// watch starts a collector with one target, or none, and waits for its API.
func (s *testHost) watch(target string, layers ...string) *program {
	s.tb.Helper()
	layers = append([]string{receiverWith("{backends: {cpu: }, api: {endpoint: DIR/api.sock}, watchdog: {targets: [" + target + "]}}")}, layers...)
	for i := range layers {
		layers[i] = s.expand(layers[i])
	}
	command := collector(s.endpoint, layers...)
	command.Args = append(command.Args, actionsGateFlag)
	return s.ready(run(s.tb, command))
}

// ready waits until the collector's API answers.
func (s *testHost) ready(c *program) *program {
	s.tb.Helper()
	eventually(s.tb, func() bool {
		_, err := s.api.Targets(s.tb.Context())
		return err == nil
	})
	return c
}

// startWorker starts a worker, waits for its first log line, and returns its pid.
func (s *testHost) startWorker() int {
	s.tb.Helper()
	pid := run(s.tb, exec.Command("sh", s.path("worker.sh"))).Process.Pid
	eventually(s.tb, func() bool { return s.pid() == pid && len(s.lines("log")) > 0 })
	return pid
}

func (s *testHost) path(name string) string { return filepath.Join(s.dir, name) }

func (s *testHost) touch(name string) { require.NoError(s.tb, os.WriteFile(s.path(name), nil, 0o600)) }

func (s *testHost) remove(name string) { require.NoError(s.tb, os.Remove(s.path(name))) }

func (s *testHost) lines(name string) []string {
	content, _ := os.ReadFile(s.path(name))
	return strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
}

func (s *testHost) numbers(name string) (numbers []int) {
	for _, line := range s.lines(name) {
		number, err := strconv.Atoi(line)
		require.NoError(s.tb, err)
		numbers = append(numbers, number)
	}
	return numbers
}

func (s *testHost) pid() int { return append(s.numbers("pid"), 0)[0] }

// signal sends a signal to the worker, which this test or its collector started.
func (s *testHost) signal(signal syscall.Signal) {
	require.Positive(s.tb, s.pid())
	require.NoError(s.tb, syscall.Kill(s.pid(), signal))
}

func (s *testHost) stats(id string) watchdog.TargetStats {
	targets, err := s.api.Targets(s.tb.Context())
	if i := slices.IndexFunc(targets.Targets, func(t watchdog.TargetStats) bool { return t.ID == id }); err == nil && i >= 0 {
		return targets.Targets[i]
	}
	return watchdog.TargetStats{State: watchdog.StateUnknown}
}

func (s *testHost) awaitState(id string, state watchdog.State) {
	s.tb.Helper()
	eventually(s.tb, func() bool { stats := s.stats(id); return stats.ID == id && stats.State == state })
}

// watchdogEvents lists the watchdog events so far, without duplicates, such as "fault crash" or "breaker open".
func (s *testHost) watchdogEvents() []string {
	summaries := []string{}
	seen := map[string]bool{}
	for _, e := range s.Events("") {
		if a := e.Attributes; !seen[a["log.record.uid"]] && strings.HasPrefix(e.Name, "watchdog.") {
			seen[a["log.record.uid"]] = true
			summaries = append(summaries, strings.TrimSpace(fmt.Sprint(strings.TrimPrefix(e.Name, "watchdog."), " ", a["error.type"], a["device_health.breaker.state"])))
		}
	}
	return summaries
}

// expect waits for as many watchdog events as wanted, and then compares them.
func (s *testHost) expect(want ...string) {
	s.tb.Helper()
	assert.Eventually(s.tb, func() bool { return len(s.watchdogEvents()) >= len(want) }, telemetrytest.Timeout, 5*time.Millisecond)
	require.Equal(s.tb, append([]string{}, want...), s.watchdogEvents(), "%v", s.Events(""))
}
