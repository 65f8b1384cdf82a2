package rdma

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// openFile keeps a file open between reads, because opening it costs more than reading it.
// The garbage collector closes the files of a port that is gone.
type openFile struct {
	path    string
	file    *os.File
	changed syscall.Timespec
	inSysfs bool
	buffer  [32]byte
}

// read returns the start of the file, which is valid until the next read.
func (f *openFile) read() ([]byte, error) {
	var status syscall.Stat_t
	if f.file != nil {
		descriptor := int(f.file.Fd())
		// Outside sysfs, as in a simulator's tree, the path may have been given to another file.
		if f.inSysfs || (syscall.Fstat(descriptor, &status) == nil && status.Nlink > 0 && status.Ctim == f.changed) {
			if size, err := syscall.Pread(descriptor, f.buffer[:], 0); err == nil {
				return f.buffer[:size], nil
			}
		}
		_ = f.file.Close()
		f.file = nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	size, err := file.Read(f.buffer[:])
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	_ = syscall.Fstat(int(file.Fd()), &status) // After an error, the next read opens the file again.
	var fileSystem unix.Statfs_t
	f.inSysfs = unix.Fstatfs(int(file.Fd()), &fileSystem) == nil && fileSystem.Type == unix.SYSFS_MAGIC
	f.file = file
	f.changed = status.Ctim
	return f.buffer[:size], nil
}
