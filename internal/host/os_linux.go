package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func (r Root) info(pid int32) (processInfo, error) {
	stat, err := r.Stat(pid)
	switch {
	case errors.Is(err, os.ErrPermission),
		errors.Is(err, os.ErrNotExist) && r.inOwnPIDNamespace() && errors.Is(unix.Kill(int(pid), 0), unix.EPERM):
		return processInfo{}, fmt.Errorf("cannot read process %d: %w", pid, errProcessesHidden)
	case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ESRCH), stat.State == 'X', stat.isZombie():
		return processInfo{}, errGone
	case err != nil:
		return processInfo{}, err
	}
	return processInfo{
		Instance: Instance{PID: pid, Start: stat.Start},
		parent:   stat.Parent, group: stat.Group, session: stat.Session,
		stopped: stat.State == 'T' || stat.State == 't',
	}, nil
}

// executableName falls back to the name that the process set for itself, because only its owner may read the exe link.
func (r Root) executableName(_ context.Context, pid int32) string {
	dir := r.Path("proc", strconv.Itoa(int(pid)))
	if program, err := os.Readlink(dir + "/exe"); err == nil {
		return filepath.Base(strings.TrimSuffix(program, " (deleted)"))
	}
	return ReadText(dir, "comm")
}

// HasOpen reports whether a process has a file open whose path begins with the prefix.
// It returns false if the process's descriptors cannot be read.
func (r Root) HasOpen(pid int32, prefix string) bool {
	dir := r.Path("proc", strconv.Itoa(int(pid)), "fd")
	descriptors, _ := os.ReadDir(dir)
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		path, _ := os.Readlink(dir + "/" + fd.Name())
		return strings.HasPrefix(path, prefix)
	})
}

// startedAt returns the start time by the current wall clock. The boot time changes with
// each step of that clock, so the first boot time cannot be used.
func (r Root) startedAt(instance Instance) (time.Time, error) {
	fs, err := procfs.NewFS(r.Path("proc"))
	if err != nil {
		return time.Time{}, err
	}
	stat, err := fs.Stat()
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(int64(stat.BootTime+instance.Start/TicksPerSecond), 0), nil
}

// childLister returns a function that lists a process's children. It uses the kernel's
// children files if they exist, which avoids a scan of every process.
func (r Root) childLister(scan func() *Scan) func(pid int32) []int32 {
	if _, err := os.Stat(r.Path("proc/thread-self/children")); err != nil {
		return scan().childrenOf
	}
	return r.readChildrenFiles
}

func (r Root) readChildrenFiles(pid int32) []int32 {
	tasks := r.Path("proc", strconv.Itoa(int(pid)), "task")
	threads, _ := os.ReadDir(tasks)
	var pids []int32
	for _, thread := range threads {
		for word := range strings.FieldsSeq(ReadText(tasks + "/" + thread.Name() + "/children")) {
			if child, err := strconv.ParseInt(word, 10, 32); err == nil {
				pids = append(pids, int32(child))
			}
		}
	}
	return pids
}

// becomeSubreaper makes this process the parent of any descendant whose own parent exits, in any process group or session.
func becomeSubreaper() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// inOwnPIDNamespace reports whether the pids under the root are valid in this process's system calls.
func (r Root) inOwnPIDNamespace() bool { return int(r.Self()) == os.Getpid() }

func (r Root) sharesPIDNamespace(pid int32) bool {
	ours, _ := os.Readlink("/proc/self/ns/pid")
	theirs, err := os.Readlink(r.Path("proc", strconv.Itoa(int(pid)), "ns/pid"))
	return err == nil && theirs == ours && r.inOwnPIDNamespace()
}

// hidesProcesses reports whether a sorted list of all processes lacks other users' ones. Pid 1 always exists.
func (r Root) hidesProcesses(pids []int32) bool {
	return len(pids) > 0 && pids[0] != 1 && slices.Contains(pids, r.Self())
}
