//go:build linux

package e2e

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// awaitHistory waits until the history has an event whose sentence contains the text.
func (s *testHost) awaitHistory(text string) {
	eventually(s.tb, func() bool {
		found, _ := s.api.Events(s.tb.Context(), client.EventQuery{})
		return slices.ContainsFunc(found.Events, func(e client.Event) bool { return strings.Contains(e.Message, text) })
	})
}

func TestHistorySurvivesARebootAndFollowsAGPUToAnotherSlot(t *testing.T) {
	t.Parallel()
	n := newFleetNode(t, "node-1", nvmltest.H100s(2)...)
	n.fakeProc(map[int]string{os.Getpid(): "/"})
	boot := func(id string) *program {
		telemetrytest.Tree(t, n.dir, map[string]string{"proc/sys/kernel/random/boot_id": id, "kmsg": ""})
		return n.start(nil)
	}
	c := boot("a")
	n.Next(gpu1, 1)
	follower := run(t, n.cli("events", "--follow", "--device", gpu1))
	n.kernelLog().write(xid(0, 13), xid(1, 119))
	eventually(t, func() bool { return strings.Contains(follower.output(), "GPU 1 has failed") })
	sent := n.AwaitEvents("device.error", 2)[1].Attributes
	assert.Equal(t, xid(1, 119), sent["device_health.error.message"])
	n.expectCLI("events --json --device 1 --since 12h", 0, `^\{"time":.*"uid":"`+sent["log.record.uid"]+`".*\n.*"severity":"ERROR".*\n$`)
	c.end(syscall.SIGTERM)

	require.NoError(t, n.driver.Add("0 GetUUID "+gpu1, "1 GetUUID GPU-new"))
	boot("b")
	n.Next("GPU-new", 1)
	n.kernelLog().write(xid(0, 31))
	eventually(t, func() bool { return strings.Contains(follower.output(), "Xid 31") })
	assert.Equal(t, 1, strings.Count(follower.output(), "has failed"))
	n.expectCLI("events --device 0 --since yesterday", 0, `(?s)^[-\d]+ [:\d]+  ERROR  Xid 119 .* Kernel: NVRM.*GPU 1 has failed.*Xid 31 .* on GPU 0`)
	n.expectCLI("events --device "+gpu0, 0, `^.*Xid 13 `)
	n.expectCLI("events --device 1", 0, "^devicehealth events: there are no such events\n$")
	n.expectCLI("events --device 7", 1, `"7" names no device`)
}

func TestHistoryKeepsAUsersEventsFromOtherUsers(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	alice, bob := s.clientAs(1001), s.clientAs(1002)
	s.watch("")
	require.NoError(t, alice.Register(t.Context(), "job", client.Registration{}))
	require.NoError(t, alice.Finish(t.Context(), "job", 3))
	s.awaitHistory("job of user 1001 crashed")
	for user, want := range map[*client.Client]int{alice: 1, bob: 0, bob.ForUser(1001): 0} {
		found, err := user.Events(t.Context(), client.EventQuery{})
		require.NoError(t, err)
		assert.Len(t, found.Events, want)
	}
}

func TestASiteWithOnlyPrometheusGetsEventsAsLines(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"config.yaml", "../standalone/config.yaml"} {
		n := newFleetNode(t, "node-1", nvmltest.H100s(2)...)
		log := n.kernelLog()
		c := n.ready(runShipped(t, file, []string{
			"METRICS_EXPORTER=prometheus", "EVENTS_EXPORTER=debug", "PROMETHEUS_LISTEN=" + ownAddress(t),
			"STATE_DIRECTORY=" + n.path("state"), "LD_LIBRARY_PATH=" + n.driver.Dir,
		}, n.expand(receiverWith("{initial_delay: 0s, backends: {cuda: }, root_path: DIR, kernel_log: {path: DIR/kmsg}, api: {endpoint: DIR/api.sock}}"))))
		log.write(slices.Repeat([]string{xid(0, 45)}, 5000)...)
		log.write(xid(1, 119))
		eventually(t, func() bool { return strings.Contains(c.output(), "GPU 1 has failed") })
		assert.Regexp(t, `(?m)^\S+\twarn\tXid 119 \(.*\) on GPU 1\.\t.*NVRM: Xid.*\n\S+\twarn\tGPU 1 has failed: Xid 119`, c.output())
		assert.Less(t, strings.Count(c.output(), "\n"), 40)
	}
}

// report runs the report command, and returns the files of its archive by name.
func (s *testHost) report(environment string, args ...string) map[string]string {
	command := s.cli(append([]string{"report", "--output", s.tb.TempDir(), "--root-path", s.dir, "--backends", "cuda"}, args...)...)
	command.Env = append(command.Env, environment)
	path, err := command.Output()
	require.NoError(s.tb, err)
	unpacked, err := gzip.NewReader(strings.NewReader(textOf(s.tb, strings.TrimSpace(string(path)))))
	require.NoError(s.tb, err)
	files := map[string]string{}
	for archive := tar.NewReader(unpacked); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(s.tb, err)
		content, err := io.ReadAll(archive)
		require.NoError(s.tb, err)
		files[filepath.Base(header.Name)] = string(content)
	}
}

func TestReportHasTheDeviceButNoUsersData(t *testing.T) {
	t.Parallel()
	pid := os.Getpid()
	n := newFleetNode(t, "node-1", append(nvmltest.H100s(2), fmt.Sprintf("1 GetComputeRunningProcesses %d:1000000", pid))...)
	n.fakeProc(map[int]string{pid: "/system.slice/slurmstepd.scope/job_987654321/step_0/user/task_0"})
	log := n.kernelLog()
	require.NoError(t, os.Mkdir(n.path("dev"), 0o700))
	require.NoError(t, os.Symlink(n.path("kmsg"), n.path("dev/kmsg")))
	c := n.start(nil)
	n.Next(gpu1, 1)
	n.expectCLI("status --json", 0, `"slurm_job_id":"987654321"`)
	n.expectCLI("heartbeat secret --stall-timeout 1h --error crash", 0, "")
	log.write(xid(0, 13), "Out of memory: Killed process 700 (secret) total-vm:8000kB",
		fmt.Sprintf("NVRM: Xid (PCI:0000:1b:00): 119, pid=%d, name=my, secret, Timeout after 6s", pid))
	n.awaitHistory("GPU 1 has failed")

	library := "LD_LIBRARY_PATH=" + n.driver.Dir
	all, one := n.report(library), n.report(library, "--device", "1")
	assert.Contains(t, all["events.txt"], "Xid 13")
	assert.Regexp(t, `(?s)Kernel +\d.*Serial number +1650000000001\nFirmware +96\.00.*Driver +\d.*Verdict +failed: Xid 119.*Failure +\d`, one["summary.txt"])
	assert.Contains(t, one["report.json"], `"sensor": "temperature"`)
	assert.Regexp(t, `Kernel: NVRM: Xid \S+ 119, Timeout after 6s\n.*GPU 1 has failed`, one["events.txt"])
	n.expectCLI("report --device 7 --root-path DIR -o DIR", 1, `no device "7"`)
	n.expectCLI("report -o DIR/kmsg", 1, "file exists")

	c.end(syscall.SIGTERM)
	direct := n.report(library, "1")
	assert.Regexp(t, `(?s)the history is missing.*Serial number +1650000000001`, direct["summary.txt"])
	assert.Regexp(t, `^.*: 119, Timeout after 6s\n$`, direct["kernel.txt"])
	assert.NotContains(t, fmt.Sprint(one, direct), gpu0)
	assert.NotRegexp(t, `secret|python|e2e\.test|\b987654321"|pid|oom_kill|api\.sock`, fmt.Sprint(all, one, direct))
}
