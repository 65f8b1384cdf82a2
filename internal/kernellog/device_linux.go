package kernellog

import (
	"errors"
	"io"
	"os"
	"syscall"
)

var errNotALog = errors.New("it holds no kernel records: give /dev/kmsg, or a FIFO or file of its records")

// deviceStream reads to the end and goes back, because /dev/kmsg has no size,
// and its clock is not one that a process can read.
func deviceStream(file *os.File) (stream, backlog, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, backlog{}, err
	}
	var b backlog
	var skimErr error
	err = raw.Control(func(fd uintptr) {
		b, skimErr = skim(func(buffer []byte) (int, error) { return syscall.Read(int(fd), buffer) })
	})
	if err = errors.Join(err, skimErr); err != nil {
		return nil, backlog{}, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return file, b, err
}

// skim finds where the records end, given a read that does not wait.
func skim(read func([]byte) (int, error)) (backlog, error) {
	var b backlog
	buffer := make([]byte, readSize)
	for refusals := 0; refusals <= mostRefusals; {
		n, err := read(buffer)
		switch {
		case err == nil:
			rec, ok := parseRecord(buffer[:n])
			if !ok {
				// Some container runtimes put /dev/null in its place.
				return backlog{}, errNotALog
			}
			b.sequence, refusals = rec.sequence+1, 0
		case errors.Is(err, syscall.EAGAIN):
			return b, nil
		case errors.Is(err, syscall.EPIPE), errors.Is(err, syscall.EINVAL), errors.Is(err, syscall.EINTR):
			refusals++
		default:
			return backlog{}, err
		}
	}
	return backlog{}, errNotALog
}
