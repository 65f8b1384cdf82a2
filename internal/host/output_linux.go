package host

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// kernelFileSystems have regular files whose content depends on the reader's rights, or that change when they are read.
var kernelFileSystems = []uint32{
	unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC,
	unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.BPF_FS_MAGIC,
}

// OpenOutput opens the file behind a process's standard output for reading, if the user with that uid could do the same.
// Otherwise, and after the process has exited, it returns [ErrNoOutputFile]. It blocks while the file system hangs.
func (r Root) OpenOutput(process Instance, uid uint32) (*os.File, error) {
	// O_PATH opens no FIFO or device. The checks and the read then use this one file, whatever the process does to its descriptor.
	pinned, err := unix.Open(r.Path("proc", strconv.Itoa(int(process.PID)), "fd/1"), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(pinned)
	}
	if _, gone := r.currentInfo(process); errors.Is(gone, errGone) || errors.Is(err, os.ErrNotExist) {
		return nil, ErrNoOutputFile
	}
	if err == nil {
		err = checkReadable(pinned, uid)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the standard output of process %d: %w", process.PID, err)
	}
	// Without O_NONBLOCK, the open would wait for the owner to give up a lease.
	file, err := os.OpenFile(descriptorPath(pinned), os.O_RDONLY|unix.O_NONBLOCK, 0)
	switch {
	case errors.Is(err, unix.EWOULDBLOCK):
		return nil, fmt.Errorf("cannot open the standard output of process %d: the file has a lease", process.PID)
	case err != nil:
		return nil, fmt.Errorf("cannot open the standard output of process %d: %w", process.PID, errors.Unwrap(err))
	}
	return file, nil
}

func descriptorPath(descriptor int) string { return "/proc/self/fd/" + strconv.Itoa(descriptor) }

// checkReadable accepts a file that the user owns, or that every user may read. The directories
// above it do not matter, because a process can open its own descriptors again through /proc.
func checkReadable(pinned int, uid uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(pinned, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return ErrNoOutputFile
	}
	var fileSystem unix.Statfs_t
	if err := unix.Fstatfs(pinned, &fileSystem); err != nil {
		return err
	}
	if slices.Contains(kernelFileSystems, uint32(fileSystem.Type)) {
		return ErrNoOutputFile
	}
	if stat.Uid == uid {
		return nil
	}
	// An access control list can leave out one user.
	_, noList := unix.Getxattr(descriptorPath(pinned), "system.posix_acl_access", nil)
	if stat.Mode&unix.S_IRGRP == 0 || stat.Mode&unix.S_IROTH == 0 || noList == nil {
		return ErrNoOutputFile
	}
	return nil
}

// Created returns when a file was created, or the zero time if its file system does not record that.
func Created(file *os.File) time.Time {
	var stat unix.Statx_t
	err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return time.Time{}
	}
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
}

// Usage returns a process's counters. It can block while the process hangs in an exec.
func (r Root) Usage(pid int32) (Usage, error) {
	stat, err := r.Stat(pid)
	if err != nil {
		return Usage{}, err
	}
	fs, err := procfs.NewFS(r.Path("proc"))
	if err != nil {
		return Usage{}, err
	}
	process, err := fs.Proc(int(pid))
	if err != nil {
		return Usage{}, err
	}
	io, err := process.IO()
	return Usage{
		Resident: stat.Resident, Written: io.WChar, WrittenHidden: err != nil,
		CPUSeconds: stat.User + stat.System, SystemSeconds: stat.System, Uninterruptible: stat.State == 'D',
	}, nil
}
