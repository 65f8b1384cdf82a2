package host

import (
	"io/fs"
	"syscall"
)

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
	text, _ := p.ReadFile(path)
	return text
}

// ReadFile is like [Page.Read], and also says why a file cannot be read.
func (p *Page) ReadFile(path string) ([]byte, error) {
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(descriptor)
	size, err := syscall.Read(descriptor, p.buffer[:])
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return p.buffer[:size], nil
}
