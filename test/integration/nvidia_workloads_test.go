//go:build linux

package integration

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const podUID = "1f0c6a52-7b3e-4d19-9a40-52c8e7d3b6f1"

var (
	containerID = strings.Repeat("c0ffee12", 8)
	podCgroup   = "0::/kubepods/pod" + podUID + "/" + containerID
	slurmCgroup = "0::/system.slice/slurmstepd.scope/job_8812/step_0/user/task_0"
)

func startKubelet(tb testing.TB, root string) *telemetrytest.Kubelet {
	return telemetrytest.NewKubelet(tb, filepath.Join(root, "var/lib/kubelet/pod-resources/kubelet.sock"))
}

// withoutJobs leaves only the resources of the host and of processes.
const withoutJobs = "watchdog::jobs::enabled: false"

func memoryOn(id string) string      { return "device_health.process.gpu.memory.usage{" + id + "}" }
func utilizationOn(id string) string { return "device_health.process.gpu.utilization{" + id + "}" }

func TestEachProcessHasOneResourceWithItsOwner(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: podCgroup, 200: slurmCgroup})
	require.NoError(t, os.Symlink("/usr/bin/python3.12 (deleted)", root+"/proc/200/exe"))
	driver := nvmltest.New(t, append(nvmltest.H100s(2),
		"0 GetComputeRunningProcesses 100:3000 200:1000", "0 GetGraphicsRunningProcesses 100:3000", "0 GetProcessUtilization 100:70 100:50",
		"1 GetComputeRunningProcesses 100:500", "1 GetProcessUtilization !3"))
	r := start(t, cudaOnly, "root_path: "+root, withoutJobs)

	pod, job := r.Next("process-100", 1), r.Next("process-200", 1)
	assert.Equal(t, map[string]float64{memoryOn(gpu0): 3000, utilizationOn(gpu0): 0.6, memoryOn(nvmltest.UUID(1)): 500}, pod.Values)
	assert.Equal(t, map[string]float64{memoryOn(gpu0): 1000, utilizationOn(gpu0): 0}, job.Values)
	delete(pod.Resource, "process.creation.time")
	delete(job.Resource, "process.creation.time")
	assert.Equal(t, map[string]string{
		"host.name": "node-1", "process.pid": "100", "process.executable.name": "train", "container.id": containerID, "k8s.pod.uid": podUID,
	}, pod.Resource)
	assert.Equal(t, map[string]string{"host.name": "node-1", "process.pid": "200", "process.executable.name": "python3.12", "slurm.job.id": "8812"}, job.Resource)
	assert.Equal(t, 3, r.LastBatch().ResourceMetrics().Len())

	driver.Add("* GetComputeRunningProcesses none", "* GetGraphicsRunningProcesses none")
	r.Next(gpu0, 3)
	assert.Equal(t, 1, r.LastBatch().ResourceMetrics().Len())
}

func TestReusedPIDHasItsNewOwner(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: podCgroup})
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetComputeRunningProcesses 100:1"))
	r := start(t, cudaOnly, "root_path: "+root)
	r.Next("process-100", 2)

	stat, err := os.ReadFile(root + "/proc/100/stat")
	require.NoError(t, err)
	telemetrytest.Tree(t, root, map[string]string{"proc/100/cgroup": slurmCgroup, "proc/100/later": strings.Replace(string(stat), " 500 ", " 900 ", 1)})
	require.NoError(t, os.Rename(root+"/proc/100/later", root+"/proc/100/stat"))
	d := r.Await("process-100", func(d telemetrytest.Device) bool { return d.Resource["slurm.job.id"] == "8812" })
	assert.NotContains(t, d.Resource, "container.id")
}

func TestProcessThatTwoBackendsReportIsOneResource(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), fmt.Sprintf("0 GetComputeRunningProcesses %d:4096", os.Getpid())))
	// Outside the host's pid namespace, a pid is accepted only if its process has the device open.
	if comm, _ := os.ReadFile("/proc/2/comm"); string(comm) != "kthreadd\n" {
		t.Skip("needs the host's pid namespace")
	}
	r := start(t, "backends: {cuda: , cpu: }", "collection_interval: 300ms", withoutJobs)
	r.Await(fmt.Sprint("process-", os.Getpid()), func(d telemetrytest.Device) bool {
		return d.Values[memoryOn(gpu0)] == 4096 && d.Values["process.memory.usage"] > 0
	})
	r.stop()
	assert.Equal(t, 2, r.LastBatch().ResourceMetrics().Len())
}

func TestInvalidPIDsAreOmittedAndCounted(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: podCgroup})
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetComputeRunningProcesses 4294967295:10 4294967295:20 0:30 999:40 100:18446744073709551615", "0 GetProcessUtilization 100:4294967295"))
	r := start(t, cudaOnly, "root_path: "+root, withoutJobs)
	d := r.Next(gpu0, 1)
	assertValues(t, d, map[string]float64{"device_health.processes.omitted{unidentified}": 4})
	assert.GreaterOrEqual(t, d.Values["device_health.rejected_readings"], 2.0)
	assert.Equal(t, []string{gpu0}, r.IDs())
}

func TestPIDsFromAnotherNamespaceAreNotMatchedToLocalProcesses(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{1: "0::/", 2: "0::/", 100: "0::/", 200: "0::/"})
	require.NoError(t, os.Mkdir(root+"/proc/200/fd", 0o700))
	require.NoError(t, os.Symlink("/dev/nvidiactl", root+"/proc/200/fd/5"))
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetComputeRunningProcesses 100:10 200:20"))
	r := start(t, cudaOnly, "root_path: "+root, withoutJobs)
	assertValues(t, r.Next(gpu0, 1), map[string]float64{"device_health.processes.omitted{unidentified}": 1})
	assert.Equal(t, []string{gpu0, "process-200"}, r.IDs())
}

func TestProcessUsageAddsUpToNoMoreThanTheDeviceTotal(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: podCgroup, 200: podCgroup, 300: podCgroup})
	const allMemory = "85899345920"
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetUtilizationRates 90 5", "0 GetProcessUtilization 100:90 200:90 300:90",
		"0 GetComputeRunningProcesses 100:"+allMemory+" 200:"+allMemory+" 300:"+allMemory))
	r := start(t, cudaOnly, "root_path: "+root)
	for _, id := range []string{"process-100", "process-200", "process-300"} {
		assert.InDeltaMapValues(t, map[string]float64{utilizationOn(gpu0): 0.3}, r.Next(id, 1).Values, 1e-9)
	}
}

func TestProcessesOverTheLimitAreOmittedAndCounted(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: slurmCgroup, 200: slurmCgroup, 300: slurmCgroup, 400: slurmCgroup})
	driver := nvmltest.New(t, append(nvmltest.H100s(2), "0 GetComputeRunningProcesses 100:1 200:9 300:2", "1 GetComputeRunningProcesses 400:8"))
	r := start(t, cudaOnly, "root_path: "+root, "workloads: {max_processes: 2}", withoutJobs)
	// On a busy machine one report may have only the first GPU, which leaves room for process 300.
	r.AwaitValue(gpu0, "device_health.processes.omitted{limit}", 2)
	assert.Subset(t, r.IDs(), []string{"process-200", "process-400"})
	assert.NotContains(t, r.IDs(), "process-100")
	r.stop()

	calls := driver.Trace()
	start(t, cudaOnly, "root_path: "+root, "workloads: {max_processes: 0}").Next(gpu0, 2)
	assert.NotContains(t, strings.Join(calls(), "\n"), "Process")
}

func allocationsOf(d telemetrytest.Device) (containers []string) {
	for _, series := range slices.Sorted(maps.Keys(d.Values)) {
		if rest, ok := strings.CutPrefix(series, "device_health.allocation{"); ok {
			containers = append(containers, strings.TrimSuffix(rest, "}"))
		}
	}
	return containers
}

func TestKubeletAllocationsAreReportedForIdleGPUs(t *testing.T) {
	root := telemetrytest.HostRunning(t, nil)
	// /dev/nvidia0 is the GPU at index 2.
	nvmltest.New(t, slices.Concat(nvmltest.H100s(4), nvmltest.MIG(3, 2), []string{"0 GetMinorNumber 2", "2 GetMinorNumber 0"}))
	r := start(t, cudaOnly, "root_path: "+root)
	assertAbsent(t, r.Next(telemetrytest.Host, 2), "device_health.backend.up{kubelet")

	allocated := map[string][]string{
		"ml/trainer/main": {strings.ToLower(gpu0)}, "ml/gke/main": {"nvidia0"}, "ml/part/main": {nvmltest.MIGUUID(3, 1)},
		"web/a/main": {nvmltest.UUID(1) + "::0", nvmltest.UUID(1) + "::1"}, "web/b/main": {nvmltest.UUID(1) + "::2"}, "net/nic/main": {"3"},
	}
	kubelet := startKubelet(t, root)
	kubelet.Allocate(allocated)
	isAllocated := func(d telemetrytest.Device) bool { return len(allocationsOf(d)) > 0 }
	r.Await(gpu0, isAllocated)
	for id, want := range map[string][]string{
		gpu0: {"main,ml,trainer"}, nvmltest.UUID(1): {"main,web,a", "main,web,b"}, nvmltest.UUID(2): {"main,ml,gke"},
		nvmltest.UUID(3): nil, nvmltest.MIGUUID(3, 0): nil, nvmltest.MIGUUID(3, 1): {"main,ml,part"},
	} {
		assert.Equal(t, want, allocationsOf(r.Next(id, 1)), id)
	}

	kubelet.Stop()
	r.AwaitValue(telemetrytest.Host, "device_health.backend.up{kubelet}", 0)
	d := r.Next(gpu0, 2)
	assert.Empty(t, allocationsOf(d))
	assert.Equal(t, "ok", d.State())
	assert.Len(t, r.warnings(), 1)

	startKubelet(t, root).Allocate(allocated)
	r.Await(gpu0, isAllocated)
}

func TestErrorEventsIdentifyTheAffectedWorkload(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: podCgroup, 200: slurmCgroup, 300: "0::/"})
	startKubelet(t, root).Allocate(map[string][]string{"ml/trainer/main": {gpu0}, "ml/part/main": {nvmltest.MIGUUID(1, 1)}, "ml/other/main": {nvmltest.MIGUUID(1, 0)}})
	driver := nvmltest.New(t, slices.Concat(nvmltest.H100s(2), nvmltest.MIG(1, 2), []string{
		"0 GetComputeRunningProcesses 100:1", "1 GetComputeRunningProcesses 200:1 300:1",
		fmt.Sprint(nvmltest.Instance(1, 0), " GetComputeRunningProcesses 300:1"), fmt.Sprint(nvmltest.Instance(1, 1), " GetComputeRunningProcesses 200:1"),
	}))
	kmsg := filepath.Join(root, "kmsg")
	require.NoError(t, os.WriteFile(kmsg, nil, 0o600))
	r := start(t, cudaOnly, "root_path: "+root, "kernel_log: {enabled: true, path: "+kmsg+"}")
	r.Await(gpu0, func(d telemetrytest.Device) bool { return len(allocationsOf(d)) > 0 })
	owner := func(count int) map[string]string {
		attributes := r.AwaitEvents("device.error", count)[count-1].Attributes
		maps.DeleteFunc(attributes, func(key, _ string) bool { return strings.HasPrefix(key, "device_health.") || key == "log.record.uid" })
		return attributes
	}

	driver.Add("0 Xid 13")
	assert.Equal(t, map[string]string{
		"hw.id": gpu0, "container.id": containerID, "k8s.pod.uid": podUID, "k8s.namespace.name": "ml", "k8s.pod.name": "trainer", "k8s.container.name": "main",
	}, owner(1))

	driver.Add("1 Xid 13")
	assert.Equal(t, map[string]string{"hw.id": nvmltest.UUID(1)}, owner(2), "with two workloads and no pid, the error must have no owner")

	require.NoError(t, os.WriteFile(kmsg, []byte("4,1,999999999999,-;NVRM: Xid (PCI:0000:1b:00 GPU-I:02): 31, pid=200, name=train, Ch 1\n"), 0o600))
	assert.Equal(t, map[string]string{
		"hw.id": nvmltest.UUID(1), "process.pid": "200", "process.executable.name": "train", "slurm.job.id": "8812",
		"k8s.namespace.name": "ml", "k8s.pod.name": "part", "k8s.container.name": "main",
	}, owner(3))

	log, err := os.OpenFile(kmsg, os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	_, err = log.WriteString("4,2,999999999999,-;NVRM: Xid (PCI:0000:1b:00 GPU-I:01): 43, Ch 1\n")
	require.NoError(t, err)
	require.NoError(t, log.Close())
	assert.Equal(t, "other", owner(4)["k8s.pod.name"], "the MIG instance in the log line must identify the pod")
}

func TestErrorWithNoInstanceIsNotAttributedToTheOnlyAllocatedInstance(t *testing.T) {
	root := telemetrytest.HostRunning(t, nil)
	startKubelet(t, root).Allocate(map[string][]string{"ml/part/main": {mig0}})
	driver := nvmltest.New(t, append(nvmltest.H100s(1), nvmltest.MIG(0, 2)...))
	r := start(t, cudaOnly, "root_path: "+root)
	r.Await(mig0, func(d telemetrytest.Device) bool { return len(allocationsOf(d)) > 0 })
	driver.Add("0 Xid 31")
	assert.NotContains(t, r.AwaitEvents("device.error", 1)[0].Attributes, "k8s.pod.name")
}

func TestXidOnAnInstanceIdentifiesOnlyThatInstancesWorkload(t *testing.T) {
	root := telemetrytest.HostRunning(t, map[int]string{100: podCgroup, 200: slurmCgroup})
	startKubelet(t, root).Allocate(map[string][]string{"ml/first/main": {mig0}, "ml/second/main": {mig1}})
	driver := nvmltest.New(t, slices.Concat(nvmltest.H100s(1), nvmltest.MIG(0, 3), []string{
		"0 GetComputeRunningProcesses 100:1 200:1",
		fmt.Sprint(nvmltest.Instance(0, 0), " GetComputeRunningProcesses 200:1"), fmt.Sprint(nvmltest.Instance(0, 1), " GetComputeRunningProcesses 100:1"),
	}))
	r := start(t, cudaOnly, "root_path: "+root)
	r.Await(mig0, func(d telemetrytest.Device) bool { return len(allocationsOf(d)) > 0 })
	// The third instance has no workload, and the fourth does not exist.
	for slot, want := range [][]string{{gpu0, "first", "", "8812"}, {gpu0, "second", containerID, ""}, {gpu0, "", "", ""}, {gpu0, "", "", ""}} {
		driver.Add(fmt.Sprint(nvmltest.Instance(0, slot), " Xid 31"))
		got := r.AwaitEvents("device.error", slot+1)[slot].Attributes
		assert.Equal(t, want, []string{got["hw.id"], got["k8s.pod.name"], got["container.id"], got["slurm.job.id"]})
	}
}

func TestProcessesAreNotListedOnDriversWithLongerProcessEntries(t *testing.T) {
	for version, wantCall := range map[string]bool{"530.41.03": true, "535.43.02": false, "535.86.10": false, "535.98": true, "535.104.05": true} {
		t.Run(version, func(t *testing.T) {
			calls := nvmltest.New(t, append(nvmltest.H100s(1), "- GetDriverVersion "+version)).Trace()
			start(t, cudaOnly).Next(gpu0, 1)
			assert.Equal(t, wantCall, slices.Contains(calls(), "0 GetComputeRunningProcesses"))
		})
	}
}

func TestMoreSamplesThanTheDriverAnnouncedDoNotCrashTheProbe(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(1), "0 GetComputeRunningProcesses 100:3000", "0 GetProcessUtilization 100:70 +100:50"))
	r := start(t, cudaOnly, "root_path: "+telemetrytest.HostRunning(t, map[int]string{100: podCgroup}))
	require.Equal(t, "ok", r.Next(gpu0, 1).State())
	assert.Equal(t, map[string]float64{memoryOn(gpu0): 3000}, r.Next("process-100", 1).Values)
	assert.Empty(t, r.Events(""))
}
