// Package host reads the host's processes and their cgroups under a root path,
// and follows and stops process trees.
package host

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/common"
)

// Root is the directory that contains the host's proc and sys directories.
type Root string

// Path returns the path of one of the host's files.
func (r Root) Path(elements ...string) string {
	return filepath.Join(append([]string{string(r)}, elements...)...)
}

// HasProc reports whether the root has a proc directory.
func (r Root) HasProc() bool {
	info, err := os.Stat(r.Path("proc"))
	return err == nil && info.IsDir()
}

// ReadText returns the trimmed content of a small kernel file, or "" if it cannot be read.
func ReadText(elements ...string) string {
	content, _ := os.ReadFile(filepath.Join(elements...))
	return strings.TrimSpace(string(content))
}

// Context points gopsutil at the root.
func (r Root) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, common.EnvKey, common.EnvMap{
		common.HostProcEnvKey: r.Path("proc"),
		common.HostSysEnvKey:  r.Path("sys"),
		common.HostEtcEnvKey:  r.Path("etc"),
		common.HostRunEnvKey:  r.Path("run"),
		common.HostRootEnvKey: r.Path(),
	})
}

// Self returns this process's pid in the root's /proc. In a container, that can differ from os.Getpid.
func (r Root) Self() int32 {
	if link, err := os.Readlink(r.Path("proc", "self")); err == nil {
		if pid, err := strconv.ParseInt(link, 10, 32); err == nil {
			return int32(pid)
		}
	}
	return int32(os.Getpid())
}
