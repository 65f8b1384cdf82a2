//go:build linux

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

const chart = repository + "/deploy/helm/devicehealth"

// helm returns a helm command for the chart, with the given values as YAML.
func helm(t *testing.T, subcommand, values string) *exec.Cmd {
	t.Helper()
	command := installed(t, "helm", append(strings.Fields(subcommand), chart, "--values", "-")...)
	command.Stdin = strings.NewReader(values)
	command.Env = append(command.Environ(), "KUBECONFIG=/dev/null")
	return command
}

func TestChartGrantsOnlyRequestedPrivileges(t *testing.T) {
	t.Parallel()
	image := buildImage(t)
	const state = "/var/lib/devicehealth"
	const pods = "/var/lib/kubelet/pod-resources"
	for values, want := range map[string][]string{
		"{}":                             {"hostPID", "privileged", state, pods},
		"otlp: {endpoint: gateway:1}":    {"hostPID", "privileged", state, pods},
		"nodeCondition: {enabled: true}": {"hostPID", "privileged", "token", state, pods},
		textOf(t, chart, "values-gpu-operator.yaml"):                                                    {"hostPID", "privileged", state, pods, "/run/nvidia/validations"},
		textOf(t, chart, "values-gpu-operator-nri.yaml"):                                                {"hostPID", "privileged", state, pods},
		textOf(t, chart, "values-gke.yaml"):                                                             {"hostPID", "privileged", state, pods, "/home/kubernetes/bin/nvidia", "/dev"},
		"privileges: {kernelLog: false}":                                                                {"hostPID", state, pods},
		"privileges: {kernelLog: false, mig: true}":                                                     {"hostPID", "SYS_ADMIN", state, pods},
		"prometheus: {enabled: true, podMonitor: {enabled: true, labels: {release: '1'}}}":              {"hostPID", "privileged", "port", state, pods},
		"hostPaths: {kubelet: /var/lib/k0s/kubelet/, socket: /run/health}":                              {"hostPID", "privileged", state, "/run/health", "/var/lib/k0s/kubelet/pod-resources"},
		"{privileges: {hostPID: false, podResources: false, kernelLog: false}, hostPaths: {state: ''}}": nil,
	} {
		succeed(t, helm(t, "lint --strict", values))
		manifests := succeed(t, helm(t, "template", values))
		assert.NotContains(t, manifests, "nvidia.com/gpu:")
		assert.Equal(t, slices.Contains(want, "token"), strings.Contains(manifests, "kind: ClusterRole"), values)
		assert.Equal(t, slices.Contains(want, "privileged"), strings.Contains(manifests, "kernel_log: {enabled: true}"), values)
		p := newPod(t, image, manifests)
		succeed(t, p.validateCommand(p.Containers[0]))
		assert.ElementsMatch(t, want, p.privileges(), values)
	}
}

// privileges lists the pod's added capabilities, its kinds of host access and its host paths.
func (p *pod) privileges() []string {
	security := p.Containers[0].SecurityContext
	granted := security.Capabilities.Add
	for name, has := range map[string]bool{
		"hostPID": p.HostPID, "hostNetwork": p.HostNetwork, "privileged": security.Privileged, "port": p.Containers[0].Ports != nil,
		"token": p.AutomountServiceAccountToken, "default capabilities": !security.Privileged && strings.Join(security.Capabilities.Drop, "") != "ALL",
	} {
		if has {
			granted = append(granted, name)
		}
	}
	for _, volume := range p.Volumes {
		if volume.HostPath.Path != "" {
			granted = append(granted, volume.HostPath.Path)
		}
	}
	return granted
}

func TestChartErrorNamesTheInvalidValue(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"otlp: {endpiont: gateway:1}":               "endpiont",
		"privileges: {kernellog: true}":             "kernellog",
		"privileges: {kernelLog: 'false'}":          "kernelLog",
		"hostPaths: {state: relative}":              "state",
		"hostPaths: {kubelet: ''}":                  "hostPaths.kubelet is empty",
		"prometheus: {podMonitor: {enabled: true}}": "set prometheus.enabled",
	} {
		output, err := helm(t, "template", values).CombinedOutput()
		require.Error(t, err, values)
		assert.Contains(t, string(output), want)
	}
}

func TestChartCollectorReportsTheNodeNameAsHostName(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	s := newTestHost(t)
	metricsAddress := freeAddress(t)
	p := newPod(t, buildImage(t), succeed(t, helm(t, "template", `
otlp: {endpoint: "`+s.endpoint+`"}
prometheus: {enabled: true}
env: [{name: PROMETHEUS_LISTEN, value: "`+metricsAddress+`"}]
config: {`+s.quickReceiver("backends: {cuda: {}}")+`}`)))
	run(t, p.command(p.Containers[0]))

	assert.Equal(t, "node-7", s.AwaitState(gpu0, "ok").Resource["host.name"])
	eventually(t, func() bool {
		text, _ := get("http://" + metricsAddress + "/metrics")
		return strings.Contains(text, `host_name="node-7"`)
	})
	driver.Add("0 Xid 95")
	assert.Equal(t, "node-7", s.AwaitEvents("device.error", 1)[0].Resource["host.name"])
	assert.FileExists(t, p.toHostPath(p.Containers[0], "/run/devicehealth/api.sock"))
}

func TestChartLivenessProbeFailsOnlyDuringADriverMismatch(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	s := newTestHost(t)
	p := newPod(t, buildImage(t), succeed(t, helm(t, "template", `
otlp: {endpoint: "`+s.endpoint+`"}
config: {`+s.quickReceiver("backends: {cuda: {}}")+`}`)))
	c := p.Containers[0]
	isAlive := func() bool {
		probe := p.command(c, c.LivenessProbe.Exec.Command...)
		probe.Env = append(probe.Env, "PATH="+p.image.root+"/usr/local/bin:/usr/bin:/bin")
		return probe.Run() == nil
	}
	assert.True(t, isAlive(), "before the collector listens")
	run(t, p.command(c))
	s.AwaitState(gpu0, "ok")
	driver.Add("0 Xid 95")
	s.AwaitState(gpu0, "failed")
	assert.True(t, isAlive(), "with a failed GPU")

	mismatch := []string{"- Init !18", "* * !18"}
	driver.Add(mismatch...)
	eventually(t, func() bool { return !isAlive() })
	driver.Remove(mismatch...)
	eventually(t, isAlive)
}
