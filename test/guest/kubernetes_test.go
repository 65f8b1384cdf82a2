//go:build linux

package guest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

const (
	// variables holds the shell variables of the guide's reader, from one section to the next.
	variables = "/root/variables"
	asReader  = "set -a; . " + variables + "; cd\n"

	collectorPod = "kubectl -n devicehealth get pods -l app.kubernetes.io/name=devicehealth "
	inCollector  = "kubectl -n devicehealth exec daemonset/devicehealth -c collector -- "
	nodeHealth   = `kubectl get node guest -o jsonpath='{range .status.conditions[?(@.type=="DevicesHealthy")]}%s{end}'`
)

// kubernetes is like run, with the reader's variables and directory.
func (m *machine) kubernetes(script string) string {
	m.t.Helper()
	return m.run(asReader + script)
}

// awaitOutput waits until the output of a command matches an extended regular expression.
func (m *machine) awaitOutput(command, pattern string) {
	m.t.Helper()
	m.kubernetes(fmt.Sprintf("until { %s; } >output 2>&1; grep -E '%s' output; do tail -n 3 output; sleep 5; done", command, pattern))
}

func (m *machine) awaitCondition(pattern string) {
	m.t.Helper()
	m.awaitOutput(fmt.Sprintf(nodeHealth, "{.status} {.reason} {.message}"), pattern)
}

// followGuide runs the commands in a section of docs/kubernetes.md.
func (m *machine) followGuide(heading string) (output string) {
	m.t.Helper()
	page, err := os.ReadFile("../../docs/kubernetes.md")
	require.NoError(m.t, err)
	section := regexp.MustCompile("(?s)\n## " + heading + "\n.*?\n## ").Find(page)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(section, -1)
	require.NotEmpty(m.t, blocks, heading)
	for _, block := range blocks {
		output += m.kubernetes(string(block[1]) + "export -p >" + variables)
	}
	return output
}

func (m *machine) startCluster() {
	plugin := filepath.Join(m.t.TempDir(), "deviceplugin")
	output, err := exec.Command("go", "build", "-o", plugin, "../../internal/testutil/deviceplugin").CombinedOutput()
	require.NoError(m.t, err, "%s", output)
	programs := []string{plugin}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl", "helm"} {
		path, err := exec.LookPath(name)
		require.NoError(m.t, err, "run make test-system, which installs it")
		programs = append(programs, path)
	}
	m.copyExecutables()
	m.copy("/usr/local/bin", programs...)
	m.copy("/root", "../../deploy", "testdata")
	m.run("echo HOME=/root REGISTRY=registry.test NODE=guest DEVICE=1 >" + variables)
	m.kubernetes("sh -e testdata/cluster.sh")
	m.kubernetes("sh -e testdata/images.sh")
	m.awaitOutput("kubectl get nodes", "^guest +Ready")
}

func TestKubernetes(t *testing.T) {
	m := boot(t)
	driver := nvmltest.Driver{Dir: filepath.Join(m.share, "nvml")}
	library, err := nvmltest.Compile()
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(driver.Dir, 0o755))
	require.NoError(t, driver.Install(library))
	require.NoError(t, driver.Add(nvmltest.H100s(2)...))
	t.Cleanup(func() {
		if t.Failed() {
			events, _ := m.try(asReader + "kubectl get -A pods,events")
			t.Log(events)
		}
	})
	m.step("cluster", (*machine).startCluster)

	m.step("install", func(m *machine) {
		m.kubernetes(`kubectl label node guest nvidia.com/gpu.deploy.client=true
			mkdir -p /run/nvidia/validations; touch /run/nvidia/validations/toolkit-ready`)
		assert.Regexp(m.t, `(?s)cuda +up.*kernel_log +up`, m.followGuide("Install"))
		m.awaitCondition("^True DevicesFit")
	})

	m.step("allocation", func(m *machine) {
		// This sets the images, and shortens the stall timeout and the startup grace.
		m.kubernetes(`sed -i -e 's|image devicehealth:|image registry.test/devicehealth:|; s|vllm/vllm-openai:latest|registry.test/vllm:1|' \
			-e 's|value: 20*m}|value: 15s}|' deploy/kubernetes/inference-sidecar.yaml`)
		m.followGuide("A sidecar for an inference pod")
		m.kubernetes("kubectl rollout status deployment/inference")
		m.awaitOutput("curl -s $("+collectorPod+"-o jsonpath='{..status.podIP}'):9464/metrics | grep ^device_health_allocation",
			`hw_id="GPU-simulated-1".*k8s_container_name="server",k8s_namespace_name="default",k8s_pod_name="inference-`)
	})

	m.step("sidecar", func(m *machine) {
		const restarts = "kubectl get pods -l app=inference -o jsonpath='{..containerStatuses[0].restartCount}'"
		const inServer = "kubectl exec deployment/inference -c server -- "
		const check = inServer + "/opt/devicehealth/devicehealth check --target server"
		m.awaitOutput(check, "^fit: target server is idle")
		assert.Equal(m.t, "0", m.kubernetes(restarts))
		m.kubernetes(inServer + "sed -i 's/waiting 0/waiting 1/' /srv/metrics")
		m.awaitOutput(restarts, "^1$")
		m.awaitOutput(check, "^fit: target server is idle")
		assert.Equal(m.t, "1", m.kubernetes(restarts))
		assert.Contains(m.t, m.kubernetes("kubectl logs deployment/inference -c watchdog"), "stall")
	})

	m.step("drain", func(m *machine) {
		require.NoError(m.t, driver.Add("1 Xid 95"))
		m.awaitCondition("^False DeviceError GPU 1 Xid 95")
		assert.Regexp(m.t, `(?s)guest +False +GPU 1 Xid 95.*evicted.*failed`, m.followGuide("Drain a node that has a fault"))
	})

	m.step("driver mismatch", func(m *machine) {
		since := fmt.Sprintf(nodeHealth, "{.status} {.lastTransitionTime}")
		before := m.kubernetes(since)
		m.kubernetes(`helm upgrade devicehealth deploy/helm/devicehealth -n devicehealth --reuse-values \
				--set livenessProbe.initialDelaySeconds=30,livenessProbe.periodSeconds=10
			kubectl -n devicehealth rollout status daemonset/devicehealth`)
		mismatch := []string{"- Init !18", "* * !18"}
		require.NoError(m.t, driver.Add(mismatch...))
		m.awaitOutput(collectorPod+"-o jsonpath='{..containerStatuses[0].restartCount}'", "^[1-9]")
		require.NoError(m.t, driver.Remove(mismatch...))
		m.awaitOutput(inCollector+"devicehealth doctor", "^cuda +up")
		m.awaitCondition("^False DeviceError GPU 1 Xid 95")
		assert.Equal(m.t, before, m.kubernetes(since))
	})

	m.step("resume", func(m *machine) {
		// The upgrade has replaced the pod that the reader looked up.
		m.kubernetes("pod=$(" + collectorPod + "-o name); export -p >" + variables)
		m.followGuide("Return the node to service")
		m.kubernetes("kubectl wait deployment/inference --for=condition=Available --timeout=8m; kubectl delete deployment/inference")
	})

	m.step("the operator replaces the driver", func(m *machine) {
		m.kubernetes("rm /run/nvidia/validations/toolkit-ready; kubectl label --overwrite node guest nvidia.com/gpu.deploy.client=paused-for-driver-upgrade")
		m.awaitCondition("^Unknown CollectorStopped")
		m.kubernetes("kubectl label --overwrite node guest nvidia.com/gpu.deploy.client=true")
		m.awaitOutput("kubectl -n devicehealth logs daemonset/devicehealth -c wait", "^Waiting for /run/nvidia/validations/toolkit-ready")
		m.awaitCondition("^Unknown CollectorStopped")
		m.run("touch /run/nvidia/validations/toolkit-ready")
		m.awaitCondition("^True")
	})

	m.step("GKE", func(m *machine) {
		m.kubernetes(`kubectl label node guest cloud.google.com/gke-accelerator=nvidia-h100-80gb
			helm upgrade devicehealth deploy/helm/devicehealth -n devicehealth --reset-values --values deploy/helm/devicehealth/values-gke.yaml \
				--set image.repository=registry.test/devicehealth,nodeCondition.enabled=true`)
		m.awaitCondition("^Unknown NoVerdict")
		m.run("cp -R /share/nvml /home/kubernetes/bin/nvidia/lib64")
		m.awaitCondition("^True")
	})

	m.step("helm uninstall alone", func(m *machine) {
		m.kubernetes("helm uninstall devicehealth -n devicehealth")
		m.awaitCondition("^Unknown CollectorStopped")
		m.kubernetes("helm install devicehealth deploy/helm/devicehealth -n devicehealth --set image.repository=registry.test/devicehealth,nodeCondition.enabled=true")
		m.awaitCondition("^Unknown NoVerdict")
	})

	m.step("uninstall", func(m *machine) {
		m.followGuide("Uninstall")
		assert.Empty(m.t, m.kubernetes(fmt.Sprintf(nodeHealth, "{.status}")))
		assert.NotContains(m.t, m.kubernetes("kubectl get -A serviceaccounts,clusterroles,clusterrolebindings -o name"), "devicehealth")
		m.kubernetes("kubectl wait node/guest --for=condition=Ready")
	})
}
