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
	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// Stat returns what the kernel says of a process.
func (r Root) Stat(pid int32) (procfs.ProcStat, error) {
	fs, err := procfs.NewFS(r.Path("proc"))
	if err != nil {
		// Wrapped, it would pass for a process that is gone.
		return procfs.ProcStat{}, errors.New("processes cannot be read: " + err.Error())
	}
	p, err := fs.Proc(int(pid))
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return p.Stat()
}

func (r Root) info(pid int32) (info, error) {
	stat, err := r.Stat(pid)
	switch {
	case errors.Is(err, os.ErrNotExist) && r.ownNamespace() && errors.Is(unix.Kill(int(pid), 0), unix.EPERM):
		return info{}, fmt.Errorf("process %d is hidden from this user by the hidepid option of /proc", pid)
	// A first thread that has exited is a zombie while the others run on.
	case errors.Is(err, os.ErrNotExist), errors.Is(err, syscall.ESRCH), stat.State == "X", stat.State == "Z" && stat.NumThreads <= 1:
		return info{}, errGone
	case err != nil:
		return info{}, err
	}
	return info{
		Instance: Instance{PID: pid, Start: stat.Starttime},
		parent:   int32(stat.PPID), group: int32(stat.PGRP), session: int32(stat.Session),
		stopped: stat.State == "T" || stat.State == "t",
	}, nil
}

// executableName falls back on the name that the process gives itself, since only its owner may see its program.
func (r Root) executableName(_ context.Context, p *process.Process) string {
	dir := r.Path("proc", strconv.Itoa(int(p.Pid)))
	if program, err := os.Readlink(dir + "/exe"); err == nil {
		return filepath.Base(strings.TrimSuffix(program, " (deleted)"))
	}
	return ReadText(dir, "comm")
}

// HasOpen reports whether a process is seen to have a file open whose path begins with the prefix.
func (r Root) HasOpen(pid int32, prefix string) bool {
	dir := r.Path("proc", strconv.Itoa(int(pid)), "fd")
	descriptors, _ := os.ReadDir(dir)
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		path, _ := os.Readlink(dir + "/" + fd.Name())
		return strings.HasPrefix(path, prefix)
	})
}

// startedAt is by the wall clock as it is now. The boot time moves with each
// step of that clock, so gopsutil's cached one will not do.
func (r Root) startedAt(instance Instance) (time.Time, error) {
	fs, err := procfs.NewFS(r.Path("proc"))
	if err != nil {
		return time.Time{}, err
	}
	stat, err := fs.Stat()
	if err != nil {
		return time.Time{}, err
	}
	const ticksPerSecond = 100
	return time.Unix(int64(stat.BootTime+instance.Start/ticksPerSecond), 0), nil
}

// children uses the kernel's lists, which spare a search of every process, where it has them.
func (r Root) children(ctx context.Context) func(pid int32) []int32 {
	if _, err := os.Stat(r.Path("proc/thread-self/children")); err != nil {
		return r.searchChildren(ctx)
	}
	return r.listedChildren
}

func (r Root) listedChildren(pid int32) []int32 {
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

// ownNamespace reports whether the root's pids are the ones that system calls take.
func (r Root) ownNamespace() bool { return int(r.Self()) == os.Getpid() }

func (r Root) sharesNamespace(pid int32) bool {
	ours, _ := os.Readlink("/proc/self/ns/pid")
	theirs, err := os.Readlink(r.Path("proc", strconv.Itoa(int(pid)), "ns/pid"))
	return err == nil && theirs == ours && r.ownNamespace()
}

// onExit calls a function the moment an instance exits, where a pidfd can be
// had. Otherwise the exit is found by the next look.
func (r Root) onExit(instance Instance, exited func()) (cancel func()) {
	if !r.ownNamespace() {
		return func() {}
	}
	fd, err := unix.PidfdOpen(int(instance.PID), 0)
	if err != nil {
		return func() {}
	}
	// The runtime polls only a descriptor that does not block.
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	go func() {
		conn, err := file.SyscallConn()
		if err == nil {
			err = conn.Read(func(uintptr) bool {
				_, err := r.current(instance)
				return errors.Is(err, errGone)
			})
		}
		if err == nil {
			exited()
		}
	}()
	return func() { _ = file.Close() }
}
