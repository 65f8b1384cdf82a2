package telemetrytest

import (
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
