//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// runExample starts a collector with an example's receiver, and short timeouts.
func (s *testHost) runExample(name string, env ...string) {
	command := collector(s.endpoint, s.expand(receiverWith("{api: {endpoint: DIR/api.sock}}")))
	command.Args = append(command.Args, "--config", repository+"/examples/"+name+"/receiver.yaml", actionsGateFlag)
	command.Env = append(append(os.Environ(), env...),
		"DEVICEHEALTH_SOCKET="+s.path("api.sock"), "STALL_TIMEOUT="+stall.String(), "STARTUP_GRACE="+stall.String())
	s.ready(run(s.tb, command))
}

// inferenceServer is a fake vLLM server, with one series of each metric for each of two engines.
type inferenceServer struct {
	tokens, waiting atomic.Int64
	wedged          atomic.Bool
}

func (v *inferenceServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if v.wedged.Load() {
		<-r.Context().Done()
		return
	}
	fmt.Fprintf(w, `# TYPE vllm:generation_tokens_total counter
vllm:generation_tokens_total{engine="0"} 7.0
vllm:generation_tokens_total{engine="1"} %d.0
vllm:num_requests_running{engine="0"} 0.0
vllm:num_requests_waiting{engine="0"} 0.0
vllm:num_requests_waiting{engine="1"} %d.0
`, v.tokens.Load(), v.waiting.Load())
}

func TestInferenceServerExample(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	vllm := &inferenceServer{}
	server := httptest.NewServer(vllm)
	t.Cleanup(server.Close)
	s.runExample("vllm", "VLLM_URL="+server.URL)

	// A long idle period followed by a request is not a stall.
	time.Sleep(2 * stall)
	s.awaitState("vllm", watchdog.StateIdle)
	vllm.waiting.Store(1)
	for range 10 {
		time.Sleep(stall / 5)
		vllm.tokens.Add(20)
	}
	s.expect()

	// The request stays pending and no more tokens are generated. Then the counter is reset.
	s.expect("fault stall")
	vllm.tokens.Store(0)
	s.expect("fault stall", "recovery stall")
}

func TestServerThatStopsAnsweringIsAHeartbeatFailure(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	vllm := &inferenceServer{}
	server := httptest.NewServer(vllm)
	t.Cleanup(server.Close)
	s.watch(fmt.Sprintf("{id: t, http: {url: %q}, heartbeat_timeout: %v, startup_grace: 0s}", server.URL, stall))
	time.Sleep(2 * stall)
	s.expect()
	vllm.wedged.Store(true)
	s.expect("fault heartbeat_failure")
	vllm.wedged.Store(false)
	s.expect("fault heartbeat_failure", "recovery heartbeat_failure")
}

func TestTrainingExample(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("python3 is not installed")
	}
	s := newTestHost(t)
	s.runExample("training")
	train := exec.Command("python3", "-I", "-S", repository+"/examples/training/train.py", "--steps=70", "--hang-at=60", "--stall-timeout=1.5")
	train.Env = append(os.Environ(), "DEVICEHEALTH_SOCKET="+s.path("api.sock"))
	output, err := train.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Empty(t, string(output))
	s.expect("fault stall", "recovery stall", "finished")
	assert.Equal(t, fmt.Sprintf("Target trainer of user %d finished: exit status 0.", os.Getuid()), s.Events("watchdog.finished")[0].Body)
}

func TestSystemdExample(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	s := newTestHost(t)
	// A fake systemctl, so that the test never calls the host's systemd.
	telemetrytest.Tree(t, s.dir, map[string]string{"systemctl": "#!/bin/sh\n" + restartScript})
	require.NoError(t, os.Chmod(s.path("systemctl"), 0o700))
	first := s.startWorker()
	s.runExample("systemd", "TRAINER_DIR="+s.dir, "TRAINER_USER="+strconv.Itoa(os.Getuid()), "PATH="+s.dir+":"+os.Getenv("PATH"))
	s.touch("hang")
	s.expect("fault stall", "restart stall", "recovery stall")
	assert.Equal(t, []string{"asked restart trainer"}, s.lines("restarts"))
	assert.True(t, processExited(first))
}

func TestEmbeddingExample(t *testing.T) {
	t.Parallel()
	hangsOnce := `if [ -e "$0" ]; then for _ in 1 2 3; do echo step; sleep 0.2; done; else touch "$0"; exec sleep 600; fi`
	output, err := exec.Command("go", "run", repository+"/examples/embed", "-stall-timeout", stall.String(), "--", "sh", "-c", hangsOnce, t.TempDir()+"/ran").Output()
	require.NoError(t, err)
	assert.Equal(t, "fault stall\nrecovery stall\n", string(output))
}
