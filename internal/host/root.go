// Package host finds the host's processes and their limits, under a root path.
package host

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/shirou/gopsutil/v4/common"
	"github.com/shirou/gopsutil/v4/process"
)

// Root is where the host's /proc and /sys are.
type Root string

// Path returns where one of the host's files is.
func (r Root) Path(elements ...string) string {
	return filepath.Join(append([]string{string(r)}, elements...)...)
}

// HasProc reports whether the root has a proc directory.
func (r Root) HasProc() bool {
	info, err := os.Stat(r.Path("proc"))
	return err == nil && info.IsDir()
}

// ReadText returns one of the kernel's small files, trimmed, or nothing if it cannot be read.
func ReadText(elements ...string) string {
	content, _ := os.ReadFile(filepath.Join(elements...))
	return strings.TrimSpace(string(content))
}

// Context points gopsutil at the root.
func (r Root) Context(ctx context.Context) context.Context {
	// A process's start time is reckoned from the boot time, which would otherwise
	// be read for each one, and move with the wall clock.
	enableBootTimeCache()
	return context.WithValue(ctx, common.EnvKey, common.EnvMap{
		common.HostProcEnvKey: r.Path("proc"),
		common.HostSysEnvKey:  r.Path("sys"),
		common.HostEtcEnvKey:  r.Path("etc"),
		common.HostRunEnvKey:  r.Path("run"),
		common.HostRootEnvKey: r.Path(),
	})
}

var enableBootTimeCache = sync.OnceFunc(func() { process.EnableBootTimeCache(true) })

// Self returns this process's pid as the root's /proc numbers it, which in a
// container is not the pid that the process knows.
func (r Root) Self() int32 {
	if link, err := os.Readlink(r.Path("proc", "self")); err == nil {
		if pid, err := strconv.ParseInt(link, 10, 32); err == nil {
			return int32(pid)
		}
	}
	return int32(os.Getpid())
}
