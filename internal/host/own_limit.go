package host

import (
	"errors"
	"os"
	"syscall"
)

// ownLimits lists the errors that a system call returns when the caller has used up a resource.
var ownLimits = []struct {
	err      syscall.Errno
	sentence string
}{
	{syscall.EMFILE, "this process has reached its limit on open files: raise nofile (ulimit -n, or LimitNOFILE in a systemd unit)"},
	{syscall.ENFILE, "the host has reached its limit on open files: raise fs.file-max"},
	{syscall.EAGAIN, "this process has reached its limit on processes and threads: raise nproc (ulimit -u, or LimitNPROC and TasksMax in a systemd unit)"},
	{syscall.ENOMEM, "this process cannot get more memory: raise its memory limit, or free memory on the host"},
	{syscall.ENOBUFS, "this process cannot get memory for a socket: raise its memory limit, or free memory on the host"},
}

// OwnLimit reports whether a call failed because this process has reached a limit. Such an error says nothing
// about a device or a workload. The sentence names the limit and how to raise it.
// Do not pass the error of a non-blocking read, where EAGAIN only means that there is no data.
func OwnLimit(err error) (sentence string, reached bool) {
	for _, limit := range ownLimits {
		if errors.Is(err, limit.err) {
			return limit.sentence, true
		}
	}
	return "", false
}

// CheckCanOpenFile returns an error if this process has reached a limit that keeps it from opening a file or a connection.
func CheckCanOpenFile() error {
	file, err := os.Open(os.DevNull)
	if _, reached := OwnLimit(err); reached {
		return errors.Unwrap(err)
	}
	if err == nil {
		_ = file.Close()
	}
	return nil
}

// IsOwnProblem reports whether a call failed because of this process's limits or rights.
func IsOwnProblem(err error) bool {
	_, reached := OwnLimit(err)
	return reached || errors.Is(err, os.ErrPermission)
}
