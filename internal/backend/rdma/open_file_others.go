//go:build !linux

package rdma

import "os"

type openFile struct{ path string }

func (f *openFile) read() ([]byte, error) { return os.ReadFile(f.path) }
