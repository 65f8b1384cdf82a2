//go:build linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/hungmount"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	soakInterval = 50 * time.Millisecond
	// soakTimeout is long enough for a busy machine.
	soakTimeout = 3 * time.Second
	soakGPUs    = 4
	// soakJobs is max_targets, so that each new job replaces a finished job.
	soakJobs = 6
)

// soakConfig has restart limits that the service never reaches. The exporter has no queue and no retry, so that each rejection
// reaches the receiver. Each GPU must return to ok with the same series, however often it has failed.
var soakConfig = fmt.Sprintf(`
receivers:
  device_health:
    collection_interval: %v
    timeout: %v
    backends: {cuda: , cpu: }
    kernel_log: {enabled: true, path: DIR/kmsg}
    api: {endpoint: DIR/api.sock}
    health: {limits: {recurring_failures: 0}}
    metrics: {device_health.gpu.last_xid: {enabled: false}}
    watchdog:
      max_targets: %d
      targets:
        - id: service
          process: {pid_file: DIR/pid}
          poll_interval: 50ms
          restart: {command: [touch, DIR/asked], delay: 10ms, forget_after: 10ms, max_attempts: 1000}
          breaker: {failures: 1000, window: 1s}
        - {id: reader, progress: {file: DIR/mount/log}, stall_timeout: 1h, startup_grace: 0s, poll_interval: 100ms}
exporters:
  otlp_grpc: {sending_queue: {enabled: false}, retry_on_failure: {enabled: false}}
service:
  telemetry: {logs: {level: warn, disable_stacktrace: true}}
`, soakInterval, soakTimeout, soakJobs)

// soak is the fixture of the soak test: a collector, its stand-ins, and statistics of the injected faults.
type soak struct {
	*testHost
	collector *program
	driver    *nvmltest.Driver
	kernel    *kernelLog
	events    *eventChecker
	service   *exec.Cmd
	// mount and flooder are nil without root.
	mount       *hungmount.Dir
	flooder     *client.Client
	otherFaults []soakFault

	seed        uint64
	random      *rand.Rand
	usesStorage bool
	// jobs counts the registered jobs, and xids counts the errors that were sent through NVML.
	jobs, xids int
	xidLines   []string

	began           time.Time
	rounds          int
	activeFaults    []string
	injected        map[string]int
	footprints      []footprint
	goroutineCounts string
}

// startSoak starts a collector. It sets LD_LIBRARY_PATH only for that collector, so that the test can run in parallel.
func startSoak(t *testing.T, seed uint64) *soak {
	s := &soak{
		testHost: newTestHost(t), driver: &nvmltest.Driver{Dir: t.TempDir()}, events: newEventChecker(t),
		seed: seed, random: rand.New(rand.NewPCG(seed, 0)), usesStorage: seed%2 == 1, began: time.Now(), injected: map[string]int{},
	}
	s.installDriver()
	s.addLines(nvmltest.H100s(soakGPUs)...)
	require.NoError(t, syscall.Mkfifo(s.path("kmsg"), 0o600))
	s.kernel = s.kernelLog()
	s.startService()
	t.Cleanup(func() { s.kill(s.service) })

	s.otherFaults = slices.Clone(otherFaults)
	s.addCollectorFaults(t)

	layers := []string{s.expand(soakConfig)}
	if s.usesStorage {
		layers = append(layers, s.expand(withStorage))
	}
	command := collector(serveOTLP(t, s.events), layers...)
	command.Args = append(command.Args, actionsGateFlag)
	command.Env = append(os.Environ(), "LD_LIBRARY_PATH="+s.driver.Dir, "GODEBUG=gctrace=1", "GOTRACEBACK=all")
	s.collector = run(t, command)
	t.Cleanup(s.trimLog)
	s.awaitExpectedEvents()
	if s.flooder != nil {
		// This reserves one of max_targets for the user.
		require.NoError(t, s.flooder.Register(t.Context(), "flood", client.Registration{}))
		s.flooder.Close()
	}
	return s
}

var routineLine = regexp.MustCompile(`(?m)^(gc \d+ @.*|.*` + soakRejection + `.*)\n`)

// trimLog removes routine lines and the goroutine dump from the log, which a failed test prints.
func (s *soak) trimLog() {
	log, _, _ := strings.Cut(s.collector.output(), "SIGQUIT")
	require.NoError(s.tb, os.WriteFile(s.collector.log, []byte(routineLine.ReplaceAllString(log, "")), 0o600))
}

// await waits for a condition. On a timeout it fails the test and prints the active faults and the events.
func (s *soak) await(what string, condition func() bool) {
	s.tb.Helper()
	for deadline := time.Now().Add(telemetrytest.Timeout); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.tb.Fatalf("round %d, during %q: timed out waiting for %s\n%s", s.rounds+1, s.activeFaults, what, s.events.describe())
		}
	}
}

// awaitExpectedEvents waits until the events since its last call are exactly the expected events.
func (s *soak) awaitExpectedEvents() {
	s.tb.Helper()
	if s.collector.running() {
		s.awaitGPUs(device.ReasonNone, soakGPUIDs()...)
	}
	s.await("the events to match the faults", s.events.matchAndReset)
	if s.tb.Failed() {
		s.tb.FailNow()
	}
}

func (p *program) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func soakGPUIDs() (ids []string) {
	for index := range soakGPUs {
		ids = append(ids, nvmltest.UUID(index))
	}
	return ids
}

// awaitGPUs waits until each GPU has a new verdict with the reason. It uses the API, because the consumer may be rejecting
// exports.
func (s *soak) awaitGPUs(reason device.Reason, ids ...string) {
	s.tb.Helper()
	since := time.Now()
	s.await(fmt.Sprint(ids, " to have the reason ", reason), func() bool {
		snapshots, _ := s.api.Devices(s.tb.Context()) // A reload closes the API for a moment.
		return len(ids) == len(slices.DeleteFunc(snapshots, func(d device.Snapshot) bool {
			return !slices.Contains(ids, d.ID) || d.Fault.Reason != reason || d.Time.Before(since)
		}))
	})
}

// probe waits until no trial probe is running, and returns the pid of the long-lived probe.
func (s *soak) probe() int {
	var probes []int
	s.await("there to be one probe", func() bool {
		probes = telemetrytest.Probes(s.tb, s.collector.Process.Pid)
		return len(probes) == 1
	})
	return probes[0]
}

func (s *soak) installDriver() {
	library, err := standInLibrary()
	require.NoError(s.tb, err)
	require.NoError(s.tb, s.driver.Install(library))
}

func (s *soak) addLines(lines ...string) { require.NoError(s.tb, s.driver.Add(lines...)) }

func (s *soak) removeLines(lines ...string) { require.NoError(s.tb, s.driver.Remove(lines...)) }

// spawn starts a process that exits when its standard input closes, so it cannot outlive the test.
func (s *soak) spawn() *exec.Cmd {
	command := exec.Command("cat")
	_, err := command.StdinPipe()
	require.NoError(s.tb, err)
	require.NoError(s.tb, command.Start())
	return command
}

func (s *soak) kill(command *exec.Cmd) {
	if command.ProcessState == nil {
		require.NoError(s.tb, command.Process.Kill())
		_ = command.Wait() // The error only reports the kill.
	}
}

func (s *soak) startService() {
	s.service = s.spawn()
	require.NoError(s.tb, os.WriteFile(s.path("pid.new"), fmt.Append(nil, s.service.Process.Pid), 0o600))
	require.NoError(s.tb, os.Rename(s.path("pid.new"), s.path("pid")))
}
