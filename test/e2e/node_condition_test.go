//go:build linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// apiServer is a real Kubernetes API server with RBAC, on the loopback address.
type apiServer struct {
	*program
	dir, port string
}

func startAPIServer(t *testing.T) *apiServer {
	a := &apiServer{dir: t.TempDir()}
	_, a.port, _ = net.SplitHostPort(freeAddress(t))
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	encoded, err := x509.MarshalECPrivateKey(key)
	require.NoError(t, err)
	telemetrytest.Tree(t, a.dir, map[string]string{
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})),
		"users":        "admin,admin,admin,system:masters",
	})
	etcd := "http://" + freeAddress(t)
	server := installed(t, "kube-apiserver", "--etcd-servers="+etcd, "--cert-dir=.", "--bind-address=127.0.0.1", "--secure-port="+a.port,
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--token-auth-file=users", "--authorization-mode=RBAC", "--allow-privileged",
		"--service-account-issuer=test", "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key")
	server.Dir = a.dir
	run(t, installed(t, "etcd", "--data-dir="+a.dir+"/etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd, "--listen-peer-urls=http://127.0.0.1:0"))
	a.program = run(t, server)
	ready := a.command("get", "--raw=/readyz")
	require.Eventually(t, func() bool { return exec.Command(ready.Path, ready.Args[1:]...).Run() == nil }, 5*time.Minute, time.Second)
	return a
}

func (a *apiServer) command(args ...string) *exec.Cmd {
	return installed(a.tb, "kubectl", append([]string{
		"--kubeconfig=/dev/null", "--cache-dir=" + a.dir, "--server=https://127.0.0.1:" + a.port, "--certificate-authority=" + a.dir + "/apiserver.crt", "--token=admin",
	}, args...)...)
}

func (a *apiServer) create(manifests string) {
	command := a.command("create", "--validate=false", "-f", "-")
	command.Stdin = strings.NewReader(manifests)
	succeed(a.tb, command)
}

// condition formats one of the node's conditions with a JSONPath template.
func (a *apiServer) condition(conditionType, template string) string {
	return succeed(a.tb, a.command("get", "node/node-7", "-o", `jsonpath={range .status.conditions[?(@.type=="`+conditionType+`")]}`+template+"{end}"))
}

func (a *apiServer) await(prefix string) {
	a.tb.Helper()
	eventually(a.tb, func() bool {
		return strings.HasPrefix(a.condition("DevicesHealthy", "{.status} {.reason} {.message}"), prefix)
	})
}

func TestChartPublishesTheNodeCondition(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	credentials := t.TempDir()
	manifests := succeed(t, helm(t, "template devicehealth", `
nodeCondition: {enabled: true}
otlp: {endpoint: "`+s.endpoint+`"}
config: {`+s.quickReceiver("backends: {cuda: {}}, node_condition: {service_account_path: "+credentials+"}")+`}`))
	cluster := startAPIServer(t)
	cluster.create(manifests)
	cluster.create(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-7"}, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	telemetrytest.Tree(t, credentials, map[string]string{
		"token": succeed(t, cluster.command("create", "token", "devicehealth")), "ca.crt": textOf(t, cluster.dir, "apiserver.crt"),
	})
	rights := func(account string) []string {
		return strings.Split(succeed(t, cluster.command("auth", "can-i", "--list", "--as=system:serviceaccount:default:"+account)), "\n")
	}
	assert.Len(t, rights("devicehealth"), len(rights("other"))+1)
	assert.Regexp(t, `nodes/status +\[\] +\[\] +\[patch\]`, rights("devicehealth"))

	driver := nvmltest.Driver{Dir: t.TempDir()}
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	require.NoError(t, driver.Install(library))
	require.NoError(t, driver.Add(nvmltest.H100s(2)...))
	p := newPod(t, buildImage(t), manifests)
	start := func() *program {
		command := p.command(p.Containers[0])
		command.Env = append(command.Env, "LD_LIBRARY_PATH="+driver.Dir, "KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT="+cluster.port)
		return run(t, command)
	}
	api := client.New(p.toHostPath(p.Containers[0], "/run/devicehealth/api.sock"))
	t.Cleanup(api.Close)

	collector := start()
	cluster.await("True DevicesFit 2 devices are ok")
	require.NoError(t, api.Pause(t.Context(), time.Hour))
	cluster.await("Unknown Paused")
	require.NoError(t, api.Resume(t.Context()))
	cluster.await("True")

	require.NoError(t, cluster.Process.Signal(syscall.SIGSTOP))
	require.NoError(t, driver.Add("1 Xid 95"))
	s.AwaitState(nvmltest.UUID(1), "failed")
	require.NoError(t, cluster.Process.Signal(syscall.SIGCONT))
	cluster.await("False DeviceError GPU 1 Xid 95")

	// The API keeps whole seconds, so the test sets a time that no collector would.
	const longAgo = "2020-01-02T03:04:05Z"
	collector.end(syscall.SIGTERM)
	cluster.await("False DeviceError GPU 1 Xid 95")
	succeed(t, cluster.command("patch", "node/node-7", "--subresource=status", "-p",
		`{"status": {"conditions": [{"type": "DevicesHealthy", "reason": "Earlier", "lastTransitionTime": "`+longAgo+`"}]}}`))
	start()
	cluster.await("False DeviceError GPU 1 Xid 95")
	assert.Equal(t, longAgo, cluster.condition("DevicesHealthy", "{.lastTransitionTime}"))

	require.NoError(t, api.Clear(t.Context(), nvmltest.UUID(1)))
	cluster.await("True")
	assert.NotEqual(t, longAgo, cluster.condition("DevicesHealthy", "{.lastTransitionTime}"))
	assert.Equal(t, "True", cluster.condition("Ready", "{.status}"))
}
