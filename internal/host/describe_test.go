package host

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestOwnerComesFromTheCgroup(t *testing.T) {
	const pod, systemdPod = "1f0c6a52-7b3e-4d19-9a40-52c8e7d3b6f1", "1f0c6a52_7b3e_4d19_9a40_52c8e7d3b6f1"
	id, other := strings.Repeat("c0ffee12", 8), strings.Repeat("ab", 32)
	container, inPod := device.Owner{ContainerID: id}, device.Owner{ContainerID: id, PodUID: pod}
	slice := "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + systemdPod + ".slice"
	for cgroup, want := range map[string]device.Owner{
		"0::/system.slice/docker-" + id + ".scope":                                                          container,
		"12:memory:/docker/" + id + "\n1:name=systemd:/docker/" + id:                                        container,
		"0::/machine.slice/libpod-" + id + ".scope/container":                                               container,
		"0::/docker/" + id + "/docker/" + other:                                                             container,
		"0::" + slice + "/cri-containerd-" + id + ".scope":                                                  inPod,
		"0::" + slice + "/crio-" + id + ".scope/container":                                                  inPod,
		"0::" + slice + "/crio-conmon-" + id + ".scope":                                                     {PodUID: pod},
		"5:rdma:/\n4:cpu,cpuacct:/kubepods/burstable/pod" + pod + "/" + id:                                  inPod,
		"3:pids:/system.slice/containerd.service/kubepods-pod" + systemdPod + ".slice:cri-containerd:" + id: inPod,
		// The path of another pod, as read by a collector in its own cgroup namespace.
		"0::/../../kubepods-besteffort-pod" + systemdPod + ".slice/cri-containerd-" + id + ".scope": inPod,
		"0::/kubepods/pod" + other[:32] + "/" + id:                                                  {ContainerID: id, PodUID: other[:32]},

		// A Podman quadlet, a node that is itself a container, and Docker inside a pod.
		"0::/system.slice/train.service/libpod-payload-" + id:                                                    container,
		"0::/system.slice/docker-" + other + ".scope/kubelet.slice" + slice + "/cri-containerd-" + id + ".scope": inPod,
		"5:rdma:/docker/" + other + "\n4:cpu:/docker/" + other + "/kubepods/pod" + pod + "/" + id:                inPod,
		"0::/docker/" + other + slice + "/crio-conmon-" + id + ".scope":                                          {PodUID: pod},
		"0::" + slice + "/cri-containerd-" + id + ".scope/docker/" + other:                                       inPod,
		"0::" + slice + "/cri-containerd-" + id + ".scope/kubepods/pod" + other[:32] + "/" + other:               inPod,

		"0::/system.slice/slurmstepd.scope/s7B2M0QZ4XW900/step_batch/user/task_0": {SlurmJobID: "s7B2M0QZ4XW900"},
		"0::/system.slice/slurmstepd.scope/system":                                {},
		"4:devices:/slurm/uid_1000/job_8812/step_0/task_0":                        {SlurmJobID: "8812"},
		"4:freezer:/slurm_node7/uid_1000/job_8812/step_batch":                     {SlurmJobID: "8812"},
		"0::/system.slice/slurmstepd.scope/job_8812/step_0/user/task_0/job_77":    {SlurmJobID: "8812"},
		"0::/user.slice/user-1000.slice/job_8812":                                 {},
		"0::/system.slice/podman.service":                                         {},
		"":                                                                        {},
	} {
		root := Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{"proc/7/cgroup": cgroup + "\n"}))
		assert.Equal(t, want, root.owner(7), cgroup)
	}
}
