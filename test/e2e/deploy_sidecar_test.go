//go:build linux

package e2e

import (
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func TestSidecarFailsTheLivenessProbeOnlyWhenTheServerStalls(t *testing.T) {
	t.Parallel()
	p := newPod(t, buildImage(t), textOf(t, repository, "deploy/kubernetes/inference-sidecar.yaml"))
	copier, sidecar, server := p.InitContainers[0], p.InitContainers[1], p.Containers[0]
	succeed(t, p.validateCommand(sidecar))
	succeed(t, p.command(copier))
	probe := func() (reason string, alive bool) {
		output, err := p.command(server, server.LivenessProbe.Exec.Command...).CombinedOutput()
		return string(output), err == nil
	}
	expectAlive := func(when string) {
		reason, alive := probe()
		assert.True(t, alive, "%s: %s", when, reason)
	}
	expectAlive("before the sidecar has started")

	vllm := &inferenceServer{}
	listener := httptest.NewServer(vllm)
	t.Cleanup(listener.Close)
	command := p.command(sidecar)
	command.Env = append(command.Env, "SERVER_URL="+listener.URL, "STALL_TIMEOUT="+stall.String(), "STARTUP_GRACE=0s")
	sidecarProcess := run(t, command)
	s := &testHost{tb: t, api: client.New(p.toHostPath(server, "/run/devicehealth/api.sock"))}
	t.Cleanup(s.api.Close)
	require.True(t, p.ShareProcessNamespace, "this test runs all containers in one pid namespace, so the pod must too")
	server.Args = []string{"sleep", "600"}
	serverProcess := run(t, p.command(server))
	s.awaitState("server", watchdog.StateIdle)
	expectAlive("with no requests")

	stallServer := func() {
		vllm.waiting.Store(1)
		s.awaitState("server", watchdog.StateFaulted)
		reason, alive := probe()
		assert.False(t, alive, reason)
		assert.Contains(t, reason, "stall")
	}
	stallServer()
	// Restart the server as the kubelet would. The new server has no requests and the same token
	// count (0) as the old server, so only its pid shows the restart.
	serverProcess.end(syscall.SIGKILL)
	vllm.waiting.Store(0)
	run(t, p.command(server))
	s.awaitState("server", watchdog.StateIdle)
	expectAlive("after the restart")
	eventually(t, func() bool { return strings.Contains(sidecarProcess.output(), "k8s.pod.name=replica-1") })

	stallServer()
	require.NoError(t, sidecarProcess.Process.Signal(syscall.SIGSTOP))
	expectAlive("with the sidecar hung")
	sidecarProcess.end(syscall.SIGKILL)
	expectAlive("with the sidecar down")
}
