package kernellog

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// fifo is a stream that stays open after its writers close. The usual method, opening the FIFO for writing too, would need write
// permission.
type fifo struct {
	*os.File
	raw     syscall.RawConn
	midLine bool
}

func fifoStream(file *os.File) (stream, backlog, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, backlog{}, err
	}
	var waiting uint32
	var ioctlErr error
	err = raw.Control(func(fd uintptr) { waiting, ioctlErr = unix.IoctlGetUint32(int(fd), unix.TIOCINQ) })
	return &fifo{File: file, raw: raw}, backlog{bytes: int64(waiting)}, errors.Join(err, ioctlErr)
}

// Read blocks instead of returning io.EOF. The runtime's poller is edge-triggered, so it sleeps until the next writer acts.
func (f *fifo) Read(buffer []byte) (int, error) {
	var n int
	var readErr error
	err := f.raw.Read(func(fd uintptr) (done bool) {
		n, readErr = syscall.Read(int(fd), buffer)
		if n == 0 && f.midLine {
			// End the last writer's incomplete line, so that it does not corrupt the next writer's first record.
			n = copy(buffer, "\n")
		}
		return n != 0 && !errors.Is(readErr, syscall.EAGAIN)
	})
	if err != nil {
		return 0, err
	}
	if readErr != nil {
		return 0, readErr
	}
	f.midLine = buffer[n-1] != '\n'
	return n, nil
}
