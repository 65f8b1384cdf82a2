//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const cliBinary = repository + "/bin/devicehealth"

// cli returns a devicehealth command that uses only this test's socket.
func (s *testHost) cli(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*telemetrytest.Timeout)
	s.tb.Cleanup(cancel)
	command := exec.CommandContext(ctx, cliBinary, args...)
	command.Env = append(os.Environ(), "DEVICEHEALTH_SOCKET="+s.path("api.sock"), "XDG_RUNTIME_DIR="+s.dir, "D="+s.dir)
	return command
}

// expectCLI runs devicehealth, and checks its exit status and that its output matches the pattern.
func (s *testHost) expectCLI(line string, status int, pattern string) {
	s.tb.Helper()
	command := s.cli(strings.Fields(s.expand(line))...)
	output, _ := command.CombinedOutput()
	assert.Equal(s.tb, status, command.ProcessState.ExitCode(), "%s\n%s", line, output)
	assert.Regexp(s.tb, pattern, string(output), line)
}

func TestCLIShowsAndControlsACollector(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	s := newTestHost(t)
	c := s.watch("", receiverWith("{backends: {cuda: }}"))
	s.Next(gpu0, 1)
	s.expectCLI("status", 0, `(?s)from the collector.*GPU-simulated-1 +1 +Simulated H100.* 0.940 +healthy +ok .*probe/cuda +- +active`)
	s.expectCLI("doctor", 0, `GPU 0 \(GPU-simulated-0\) +utilization, memory, temperature.* fan\n`)
	s.expectCLI("check", 0, "^fit: 2 devices are ok\n$")

	driver.Add("1 Xid 95")
	s.AwaitState(nvmltest.UUID(1), "failed")
	s.expectCLI("check", 1, `^unfit: GPU 1 \(GPU-simulated-1\) is failed: Xid 95`)
	s.expectCLI("check --best", 0, "^GPU-simulated-0\n$")
	s.expectCLI("clear 7", 1, `no such device: "7"`)
	s.expectCLI("clear 1B:00.0", 0, "is cleared")
	s.expectCLI("check --device 1", 0, "^fit")

	s.expectCLI("pause", 0, "has released the GPUs")
	assert.Empty(t, telemetrytest.Probes(t, c.Process.Pid))
	s.AwaitState(gpu0, "unknown")
	s.expectCLI("check", 2, "^unknown: the cuda backend is down")
	s.expectCLI("doctor", 1, "devicehealth resume")
	s.expectCLI("resume", 0, "has ended")
	s.AwaitState(gpu0, "ok")

	s.expectCLI("heartbeat job", 1, "register it")
	s.expectCLI("heartbeat job --stall-timeout 1h --progress 1", 0, "^$")
	s.expectCLI("heartbeat job --stall-timeout 1h --progress 5", 0, "^$")
	s.expectCLI("trip job --reason repairs --user USER", 0, "tripped")
	s.expectCLI("heartbeat job --user USER", 0, "open: repairs")
	s.expectCLI("status", 0, `job +\d+ +active +open +4 .*repairs`)
	s.expectCLI("reset job", 0, "is reset")
	s.expectCLI("heartbeat job --exit-code 3", 0, "^$")
	s.expectCLI("check --target job", 1, "crash .the job reported exit status 3")
	s.expect("breaker open", "breaker closed", "fault crash")
}

func TestCLIReadsTheGPUsWithNoCollector(t *testing.T) {
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	for name, c := range map[string]struct {
		scenario     []string
		kernel, line string
		status       int
		pattern      string
	}{
		"healthy":     {line: "status", pattern: `(?s)read directly.*simulated-0 .* ok .*simulated-1 .* ok `},
		"slow start":  {scenario: []string{"- Init !delay 1500"}, line: "check", pattern: `^fit: 2 devices are ok \[read directly`},
		"slow read":   {scenario: []string{"0 GetTemperature !delay 500"}, line: "check --max-temperature 60", pattern: "^fit: 2"},
		"three reads": {scenario: []string{"1 GetCurrentClocksEventReasons 8"}, line: "check", status: 1, pattern: `simulated-1\) is degraded: Hardware slowdown`},
		"hung GPU":    {scenario: []string{"0 GetTemperature !hang"}, line: "status --timeout 9s", pattern: `(?s)simulated-0 .* offline +degraded .*simulated-1 .* healthy +ok `},
		"hung start":  {scenario: []string{"- Init !hang"}, line: "check --timeout 1s", status: 2, pattern: "cuda backend has not finished starting"},
		"mismatch":    {scenario: []string{"- Init !18"}, line: "doctor", status: 1, pattern: `(?s)cuda +down .*cuda +reload the driver`},
		"earlier error": {
			scenario: []string{"1 Field/4/0 1"}, kernel: "3,7,1000,-;NVRM: Xid (PCI:0000:1b:00): 95, pid=1, Uncontained\n",
			line: "check", status: 1, pattern: `simulated-1\) is failed: Xid 95`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			driver := &nvmltest.Driver{Dir: telemetrytest.Tree(t, s.dir, map[string]string{"dev/kmsg": c.kernel})}
			require.NoError(t, os.Symlink("/proc", s.path("proc")))
			require.NoError(t, driver.Install(library))
			require.NoError(t, driver.Add(append(nvmltest.H100s(2), c.scenario...)...))
			command := s.cli(append(strings.Fields(c.line), "--local", "--root-path", s.dir)...)
			command.Env = append(command.Env, "LD_LIBRARY_PATH="+s.dir)
			output, _ := command.CombinedOutput()
			assert.Equal(t, c.status, command.ProcessState.ExitCode())
			assert.Regexp(t, c.pattern, string(output))
		})
	}
}

func TestCheckReadsASlowDriverOnceAndNamesItIfThereIsNoTime(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(2), "* * !delay 60"))
	s := newTestHost(t)
	s.expectCLI("doctor --local --backends cuda --timeout 9s", 0, `cuda +the driver is slow`)
	driver.Add("* * !delay 200")
	s.expectCLI("check --local --backends cuda --timeout 3s", 2, `because the driver is slow`)
}

func TestCLIFindsTheTerminalExampleAndASecondCollectorRunsWithoutAPI(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	start := func() *program {
		command := exec.Command(binary, "--config", repository+"/examples/terminal.yaml", "--config", "yaml:"+receiverWith("{initial_delay: 0s, collection_interval: 100ms}"))
		command.Env = s.cli().Env
		return run(t, command)
	}
	first := s.ready(start())
	second := start()
	// Wait for several batches, because the first can be written before the collector handles SIGTERM.
	eventually(t, func() bool { return strings.Count(second.output(), "resourceMetrics") > 5 })
	assert.Regexp(t, "continues without it.*api.sock is in use", second.output())
	second.end(syscall.SIGTERM)
	assert.Zero(t, second.ProcessState.ExitCode())
	eventually(t, func() bool { return strings.Contains(first.output(), "resourceMetrics") })
	s.expectCLI("status", 0, fmt.Sprintf(`(?s)collector at %s.*\ncpu `, s.path("api.sock")))
}
