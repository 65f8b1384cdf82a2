package host

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// pidFileTimeout is how long a read of a pid file may take before its file system counts as hung.
const pidFileTimeout = 2 * time.Second

// ErrHung is wrapped by the error for a read that is blocked in a file system.
var ErrHung = errors.New("the file system does not answer: check its server or its device")

// pidFile is the content of a pid file. The pid is 0 if the file is missing or empty.
type pidFile struct {
	pid  int32
	info os.FileInfo
}

// unchangedSince reports whether the file has not been written since an earlier read.
func (f pidFile) unchangedSince(earlier pidFile) bool {
	return f.pid == earlier.pid && os.SameFile(f.info, earlier.info) && f.info.ModTime().Equal(earlier.info.ModTime())
}

// pidFileRead is a read in progress. Its file and err are set when done is closed.
type pidFileRead struct {
	deadline time.Time
	done     chan struct{}
	file     pidFile
	err      error
}

// pidFileReads holds a *pidFileRead for each path that is being read. A blocked read cannot be cancelled,
// and occupies a thread. So all callers share one read of a path, also across reloads of the configuration.
var pidFileReads sync.Map

// readPIDFile returns [ErrHung] if the read takes too long, and then at once until that read has ended.
func readPIDFile(name string) (pidFile, error) {
	entry, inProgress := pidFileReads.LoadOrStore(name, &pidFileRead{deadline: time.Now().Add(pidFileTimeout), done: make(chan struct{})})
	read := entry.(*pidFileRead)
	if !inProgress {
		go func() {
			read.file, read.err = readPIDFileBlocking(name)
			pidFileReads.Delete(name)
			close(read.done)
		}()
	}
	select {
	case <-read.done:
		return read.file, read.err
	case <-time.After(time.Until(read.deadline)):
		return pidFile{}, fmt.Errorf("cannot read pid file %s: %w", name, ErrHung)
	}
}

func readPIDFileBlocking(name string) (pidFile, error) {
	// Any user may be able to replace the file, for example with a FIFO or a huge file.
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return pidFile{}, checkNotInPrivateTmp(localRoot, name)
	}
	if err != nil {
		return pidFile{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return pidFile{}, err
	}
	if !info.Mode().IsRegular() {
		return pidFile{}, fmt.Errorf("pid file %s is not a regular file", name)
	}
	content, err := io.ReadAll(io.LimitReader(file, 64))
	if err != nil || len(bytes.TrimSpace(content)) == 0 {
		return pidFile{}, err
	}
	var pid int32
	if _, err := fmt.Sscan(string(content), &pid); err != nil || pid <= 0 {
		return pidFile{}, fmt.Errorf("pid file %s does not begin with a pid", name)
	}
	return pidFile{pid: pid, info: info}, nil
}
