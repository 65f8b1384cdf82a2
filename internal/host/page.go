package host

import "syscall"

// Page is a reusable buffer for small kernel files. A read takes three system calls, a third as many as [os.ReadFile].
type Page struct {
	// The kernel returns an attribute in one read, and callers need only its first kilobyte.
	buffer [1024]byte
}

// Read returns the start of a file, or nothing if it cannot be read. The result is valid until the next Read.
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
