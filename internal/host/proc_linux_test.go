package host

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestSelfIsAsTheRootNumbersIt(t *testing.T) {
	root := Root(telemetrytest.Tree(t, t.TempDir(), map[string]string{"proc/stat": ""}))
	require.NoError(t, os.Symlink("4242", root.Path("proc/self")))
	assert.EqualValues(t, 4242, root.Self())
}

func TestSelectors(t *testing.T) {
	mark := fmt.Sprint("600.", os.Getpid())
	child := exec.Command("sleep", mark)
	child.Args[0] = child.Path
	require.NoError(t, child.Start())
	t.Cleanup(func() { require.Error(t, errors.Join(child.Process.Kill(), child.Wait())) })
	pid, ours := int32(child.Process.Pid), regexp.MustCompile(regexp.QuoteMeta(mark)+"$")
	dir := telemetrytest.Tree(t, t.TempDir(), map[string]string{"job.pid": fmt.Sprintf(" %d\r\nmore\n", pid), "empty.pid": "", "bad.pid": "-1\n"})
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo.pid"), 0o600))
	require.Eventually(t, func() bool {
		found, _ := Root("/").Find(t.Context(), &Selector{Arguments: ours})
		return len(found) == 1
	}, time.Minute, time.Millisecond)

	for name, c := range map[string]struct {
		selector Selector
		want     []int32
		err      string
	}{
		"name":            {selector: Selector{Executable: "sleep", Arguments: ours}, want: []int32{pid}},
		"path":            {selector: Selector{Executable: child.Path, Arguments: ours}, want: []int32{pid}},
		"another program": {selector: Selector{Executable: "python3", Arguments: ours}},
		"user":            {selector: Selector{Arguments: ours, User: User(fmt.Sprint(os.Getuid()))}, want: []int32{pid}},
		"another user":    {selector: Selector{Arguments: ours, User: User(fmt.Sprint(os.Getuid() + 1))}},
		"pid file":        {selector: Selector{PIDFile: dir + "/job.pid"}, want: []int32{pid}},
		"no pid file yet": {selector: Selector{PIDFile: dir + "/none.pid"}},
		"empty pid file":  {selector: Selector{PIDFile: dir + "/empty.pid"}},
		"bad pid file":    {selector: Selector{PIDFile: dir + "/bad.pid"}, err: "does not begin with a pid"},
		"FIFO":            {selector: Selector{PIDFile: dir + "/fifo.pid"}, err: "not a regular file"},
	} {
		found, err := Root("/").Find(t.Context(), &c.selector)
		assert.Equal(t, c.want, found, name)
		if c.err == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.err, name)
		}
	}
}
