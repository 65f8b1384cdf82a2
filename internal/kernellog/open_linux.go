package kernellog

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

func openStream(path string) (stream, backlog, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, backlog{}, err
	}
	s, b, err := newStream(file)
	if err != nil {
		_ = file.Close()
		return nil, backlog{}, fmt.Errorf("%s: %w", path, err)
	}
	return s, b, nil
}

// openFile opens in non-blocking mode, so that it does not wait for a FIFO's writer and reads use the runtime's poller.
func openFile(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
}

func newStream(file *os.File) (stream, backlog, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, backlog{}, err
	}
	switch info.Mode().Type() {
	case fs.ModeDevice | fs.ModeCharDevice:
		return deviceStream(file)
	case fs.ModeNamedPipe:
		return fifoStream(file)
	case 0:
		return newRegularFile(file), backlog{bytes: info.Size()}, nil
	default:
		return nil, backlog{}, errNotALog
	}
}
