package host

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestLimits(t *testing.T) {
	none := math.Inf(1)
	for name, c := range map[string]struct {
		files map[string]string
		want  Limits
	}{
		"version 2, where a parent is tighter": {map[string]string{
			"proc/7/cgroup":                       "0::/pod/app\n",
			"sys/fs/cgroup/pod/app/cpu.max":       "150000 100000\n",
			"sys/fs/cgroup/pod/app/memory.max":    "max\n",
			"sys/fs/cgroup/pod/cpu.max":           "max 100000\n",
			"sys/fs/cgroup/pod/memory.max":        "4096\n",
			"sys/fs/cgroup/cpuset.cpus.effective": "0-63\n",
			"sys/fs/cgroup/pod/other/memory.max":  "1\n",
		}, Limits{CPUs: 1.5, Memory: 4096}},
		"a batch job's CPU set": {map[string]string{
			"proc/7/cgroup": "0::/job\n", "sys/fs/cgroup/job/cpuset.cpus.effective": "0-3,8,10-11\n",
		}, Limits{CPUs: 7, Memory: none}},
		"version 1": {map[string]string{
			"proc/7/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job\n2:cpuset:/job\n1:name=systemd:/job\n0::/\n",
			"sys/fs/cgroup/memory/job/memory.limit_in_bytes":  "8192\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":      "9223372036854771712\n",
			"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us":  "50000\n",
			"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us": "100000\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":      "-1\n",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us":     "100000\n",
			"sys/fs/cgroup/cpuset/job/cpuset.effective_cpus":  "0-1\n",
		}, Limits{CPUs: 0.5, Memory: 8192}},
		"a container that sees only its own group": {map[string]string{
			"proc/7/cgroup": "4:memory:/docker/abc\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "8192\n",
		}, Limits{CPUs: none, Memory: 8192}},
		"outside our namespace": {map[string]string{
			"proc/7/cgroup": "0::/../../other\n", "sys/fs/cgroup/memory.max": "8192\n",
		}, Limits{CPUs: none, Memory: none}},
	} {
		assert.Equal(t, c.want, Root(telemetrytest.Tree(t, t.TempDir(), c.files)).Limits(7), name)
	}
}
