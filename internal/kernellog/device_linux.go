package kernellog

import (
	"errors"
	"io"
	"os"
	"syscall"
)

var errNotALog = errors.New("not a kernel log: use /dev/kmsg, or a FIFO or regular file with records in the same format")

// deviceStream returns the stream of a character device. To find the backlog it reads to the end and rewinds, because /dev/kmsg
// has no size and a process cannot read the clock of its timestamps.
func deviceStream(file *os.File) (stream, backlog, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, backlog{}, err
	}
	var b backlog
	var scanErr error
	err = raw.Control(func(fd uintptr) {
		b, scanErr = findBacklogEnd(func(buffer []byte) (int, error) { return syscall.Read(int(fd), buffer) })
	})
	err = errors.Join(err, scanErr)
	if err != nil {
		return nil, backlog{}, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return file, b, err
}

// findBacklogEnd reads all existing records to find the next sequence number. The read function must not block.
func findBacklogEnd(read func([]byte) (int, error)) (backlog, error) {
	var b backlog
	buffer := make([]byte, readSize)
	for failedReads := 0; failedReads <= maxFailedReads; {
		n, err := read(buffer)
		switch {
		case err == nil:
			rec, ok := parseRecord(buffer[:n])
			if !ok {
				// Some container runtimes mount /dev/null at /dev/kmsg.
				return backlog{}, errNotALog
			}
			b.sequence = rec.sequence + 1
			failedReads = 0
		case errors.Is(err, syscall.EAGAIN):
			return b, nil
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.EINTR):
			failedReads++
		default:
			return backlog{}, err
		}
	}
	return backlog{}, errNotALog
}
