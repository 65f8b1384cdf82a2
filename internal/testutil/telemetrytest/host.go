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

// Tree writes files, by their slash-separated paths, under a directory, and returns it.
func Tree(tb testing.TB, dir string, files map[string]string) string {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o750))
		require.NoError(tb, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// HostRunning returns a root whose /proc has a process called train in each of some cgroups, by pid.
func HostRunning(tb testing.TB, cgroups map[int]string) string {
	tb.Helper()
	files := map[string]string{"proc/stat": "btime 1700000000\n", "proc/uptime": "1000.0 1000.0\n", "proc/meminfo": "MemTotal: 1000 kB\nMemAvailable: 900 kB\n"}
	for pid, cgroup := range cgroups {
		dir := fmt.Sprint("proc/", pid)
		files[dir+"/stat"] = fmt.Sprintf("%d (train) S 1 1 1 0 -1 0 0 0 0 0 5 5 0 0 20 0 1 0 500%s\n", pid, strings.Repeat(" 0", 30))
		files[dir+"/comm"], files[dir+"/cgroup"] = "train\n", cgroup+"\n"
	}
	// A test's own directory is too long a path for the kubelet's socket.
	root, err := os.MkdirTemp("", "host")
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, os.RemoveAll(root)) })
	return Tree(tb, root, files)
}

// Probes lists the live probes that a process has started.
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
