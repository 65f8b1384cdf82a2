package host

import "syscall"

// Page reads the start of the kernel's small files in three system calls each, a third of [os.ReadFile]'s.
type Page struct {
	// The kernel gives an attribute whole, and all that is wanted of any is in its first kilobyte.
	buffer [1024]byte
}

// Read returns a file's content until the next read, or nothing if it cannot be read.
func (p *Page) Read(path string) []byte {
	if path == "" {
		return nil
	}
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(descriptor)
	size, _ := syscall.Read(descriptor, p.buffer[:])
	return p.buffer[:max(size, 0)]
}
