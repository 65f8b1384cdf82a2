package evidence

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const secret = "s3cret"

// testJob is a shell that has started real processes as its ranks.
type testJob struct {
	tb       testing.TB
	dir      string
	launcher int32
	ranks    []int32
}

// startJob runs a command for each rank, with its output in a file.
func startJob(tb testing.TB, ranks int, command string) *testJob {
	j := &testJob{tb: tb, dir: tb.TempDir()}
	log, err := os.Create(j.dir + "/log")
	require.NoError(tb, err)
	defer log.Close()
	script := fmt.Sprintf(`printf 'first\n10%%%%\r\033[1m20%%%%\n'; for r in $(seq 0 %d); do RANK=$r %s & done; wait`, ranks-1, command)
	launcher := exec.Command("sh", "-c", script, secret)
	launcher.Env = []string{"PATH=" + os.Getenv("PATH"), "TOKEN=" + secret}
	launcher.Stdout = log
	launcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(tb, launcher.Start())
	j.launcher = int32(launcher.Process.Pid)
	tb.Cleanup(func() {
		assert.NoError(tb, syscall.Kill(-launcher.Process.Pid, syscall.SIGKILL))
		_ = launcher.Wait() // It was killed.
	})
	j.await(&Request{}, func(e *client.Evidence) bool {
		j.ranks = nil
		for _, p := range e.Processes {
			if p.Rank != nil && p.State == client.ProcessSleeping {
				j.ranks = append(j.ranks, p.PID)
			}
		}
		return len(j.ranks) == ranks
	})
	return j
}

func (j *testJob) explain(pySpy string, request *Request, snapshots ...device.Snapshot) *client.Evidence {
	request.PIDs = []int32{j.launcher}
	request.Stalled = true
	x := &Explainer{Root: "/", Host: "node", PySpy: pySpy, Devices: func(context.Context) []device.Snapshot { return snapshots }}
	return x.Explain(j.tb.Context(), request)
}

func (j *testJob) await(request *Request, condition func(*client.Evidence) bool) {
	j.tb.Helper()
	require.Eventually(j.tb, func() bool { return condition(j.explain("", request)) }, telemetrytest.Timeout, time.Millisecond)
}

// pySpy writes a stand-in for py-spy. Its script has the pid in $5.
func (j *testJob) pySpy(script string) string {
	// A file that this process has written could still be open in another test's child, and could then not be executed.
	write := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, j.dir+"/py-spy")
	write.Stdin = strings.NewReader("#!/bin/sh\n" + script)
	require.NoError(j.tb, write.Run())
	return j.dir + "/py-spy"
}

func TestStacksNameTheRankAndNothingPrivateIsKept(t *testing.T) {
	j := startJob(t, 4, "sleep 600")
	assert.Empty(t, j.explain("", &Request{}).Suspects)

	e := j.explain(j.pySpy(fmt.Sprintf(`name=all_reduce; [ $5 = %d ] && name=load
		echo '[{"os_thread_id": '$5', "process_info": {"command_line": "%s"},
			"frames": [{"name": "'$name'", "filename": "/home/a/train.py", "short_filename": "train.py", "line": 12, "locals": [{"repr": "%[2]s"}]}]},
			{"os_thread_id": 1, "frames": [{"name": "other_thread"}]}]'`, j.ranks[2], secret)), &Request{})
	assert.Equal(t, []client.Suspect{{Host: "node", PID: j.ranks[2], Rank: new(2), Location: "load (train.py:12)"}}, e.Suspects)
	assert.Equal(t, []int{0, 1, 3}, e.Groups[1].Ranks)
	assert.Equal(t, []string{"first", "?[1m20%"}, e.Output)
	assert.Empty(t, e.Missing)
	assert.NotContains(t, JSON(e), secret)

	e = j.explain(j.pySpy("echo Permission Denied: "+secret+" >&2; exit 1"), &Request{})
	assert.Len(t, e.Processes, 5)
	assert.Contains(t, JSON(e), "py-spy may not read the process")
	assert.NotContains(t, JSON(e), secret)

	assert.Empty(t, j.explain("", &Request{User: new(uint32(os.Getuid() + 1))}).Processes, "they are another user's")
}

func TestPySpyThatHangsEndsWithTheContext(t *testing.T) {
	j := startJob(t, 2, "sleep 600")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	x := &Explainer{Root: "/", PySpy: j.pySpy(`touch "$0.started"; exec sleep 600`), Devices: func(context.Context) []device.Snapshot { return nil }}
	go func() {
		defer cancel()
		assert.Eventually(t, func() bool { return exec.Command("test", "-e", x.PySpy+".started").Run() == nil }, telemetrytest.Timeout, time.Millisecond)
	}()
	e := x.Explain(ctx, &Request{PIDs: []int32{j.launcher}, Stalled: true})
	assert.Equal(t, new(1), e.Processes[1].Rank)
	assert.Contains(t, JSON(e), "stacks: process")
}

func TestStoppedRankAndKilledRank(t *testing.T) {
	j := startJob(t, 4, "sleep 600")
	request := &Request{History: &RankHistory{}}
	require.NoError(t, syscall.Kill(int(j.ranks[1]), syscall.SIGSTOP))
	j.await(request, func(e *client.Evidence) bool { return verdict(e) == "1 stopped" })
	require.NoError(t, syscall.Kill(int(j.ranks[1]), syscall.SIGCONT))
	require.NoError(t, syscall.Kill(int(j.ranks[3]), syscall.SIGKILL))
	j.await(request, func(e *client.Evidence) bool { return verdict(e) == "3 dead" && e.Suspects[0].PID == j.ranks[3] })

	next := startJob(t, 3, "sleep 600")
	for _, pid := range j.ranks[:3] {
		require.NoError(t, syscall.Kill(int(pid), syscall.SIGKILL))
	}
	next.await(request, func(e *client.Evidence) bool { return len(e.Suspects) == 0 && len(e.Processes) == 4 })
}

func TestRankOnAFailedGPUIsTheSuspect(t *testing.T) {
	j := startJob(t, 2, "sleep 600")
	using := func(rank int, bytes float64) device.Process {
		return device.Process{PID: int(j.ranks[rank]), Readings: device.Readings{{Sensor: device.MemoryUsed, Value: bytes}}}
	}
	var failed, healthy device.Snapshot
	failed.ID, failed.Fault.State, failed.Message = "GPU-0", device.StateFailed, "it fell off the bus"
	failed.Processes = []device.Process{using(0, 9e9), using(1, 1e6)}
	healthy.Processes = []device.Process{using(1, 9e9)}
	healthy.LastError = device.Error{DeviceID: "GPU-1", Code: "13", Time: time.Now().Add(-2 * recentTime)}
	e := j.explain("", &Request{}, failed, healthy)
	assert.Equal(t, "0 faulty_device", verdict(e))
	assert.Equal(t, []client.DeviceEvent{{Device: "GPU-0", Message: "failed: it fell off the bus"}}, e.DeviceEvents)
}

func TestPortThatWentDownAndCameBackIsListed(t *testing.T) {
	var x Explainer
	for _, state := range []device.State{device.StateFailed, device.StateOK, device.StateFailed, device.StateOK} {
		x.RecordChange(&device.StateChange{Device: device.Identity{ID: "rdma-mlx5_0-1"}, Fault: device.Fault{State: state, Since: time.Now()}})
	}
	events := x.deviceEvents(nil)
	require.Len(t, events, 2)
	assert.Equal(t, []string{"failed: ", "ok: "}, []string{events[0].Message, events[1].Message})
}

// BenchmarkExplain8Ranks reads stacks if python3 and py-spy are on the PATH.
func BenchmarkExplain8Ranks(b *testing.B) {
	pySpy := NewLocal(nil).PySpy
	command := "sleep 600"
	if pySpy != "" {
		command = "python3 -c 'import time; time.sleep(600)'"
	}
	j := startJob(b, 8, command)
	for name, x := range map[string]*Explainer{"stall": {}, "stall with stacks": {PySpy: pySpy}, "on demand": {}, "on demand with stacks": {PySpy: pySpy}} {
		b.Run(name, func(b *testing.B) {
			if strings.HasSuffix(name, "stacks") && pySpy == "" {
				b.Skip("py-spy is not on the PATH")
			}
			x.Root, x.Devices = "/", func(context.Context) []device.Snapshot { return nil }
			for b.Loop() {
				e := x.Explain(b.Context(), &Request{PIDs: []int32{j.launcher}, Stalled: strings.HasPrefix(name, "stall")})
				require.Equal(b, x.PySpy != "", len(e.Groups) > 0)
			}
		})
	}
}

func TestRankThatIsNotReapedIsDead(t *testing.T) {
	for _, history := range []*RankHistory{nil, {}} {
		j := startJob(t, 3, "sleep 600")
		request := &Request{History: history}
		require.NoError(t, syscall.Kill(int(j.launcher), syscall.SIGSTOP))
		j.await(request, func(e *client.Evidence) bool { return e.Processes[3].State == client.ProcessStopped })
		require.NoError(t, syscall.Kill(int(j.ranks[0]), syscall.SIGKILL))
		j.await(request, func(e *client.Evidence) bool { return verdict(e) == "0 dead" && e.Suspects[0].PID == j.ranks[0] })
	}
}
