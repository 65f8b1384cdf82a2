package telemetrytest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"
)

// Tree writes files under dir and returns dir. The keys are slash-separated paths.
func Tree(tb testing.TB, dir string, files map[string]string) string {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// HostRunning returns a root directory whose /proc has one process named train for each entry of cgroups, which maps pids to
// cgroups.
func HostRunning(tb testing.TB, cgroups map[int]string) string {
	tb.Helper()
	files := map[string]string{"proc/stat": "btime 1700000000\n", "proc/uptime": "1000.0 1000.0\n", "proc/meminfo": "MemTotal: 1000 kB\nMemAvailable: 900 kB\n"}
	for pid, cgroup := range cgroups {
		dir := fmt.Sprint("proc/", pid)
		files[dir+"/stat"] = fmt.Sprintf("%d (train) S 1 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 500%s\n", pid, strings.Repeat(" 0", 30))
		files[dir+"/comm"] = "train\n"
		files[dir+"/cgroup"] = cgroup + "\n"
	}
	// The path of tb.TempDir is too long for the kubelet's unix socket.
	root, err := os.MkdirTemp("", "host")
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(root)) })
	return Tree(tb, root, files)
}

// Probes returns the pids of the running probes that are children of a process.
func Probes(tb testing.TB, parent int) []int {
	tb.Helper()
	all, err := process.Processes()
	require.NoError(tb, err)
	var pids []int
	for _, p := range all {
		ppid, _ := p.Ppid()
		if line, _ := p.Cmdline(); int(ppid) == parent && strings.HasPrefix(line, "devicehealth-probe-") {
			pids = append(pids, int(p.Pid))
		}
	}
	return pids
}
