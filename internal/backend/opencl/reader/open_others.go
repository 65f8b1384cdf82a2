//go:build !((linux && cgo) || darwin)

package reader

import "errors"

// Linked says whether this executable can load OpenCL.
const Linked = false

func open() (*library, error) {
	return nil, errors.New("the devicehealth executable cannot load OpenCL either: build it on Linux with CGO_ENABLED=1")
}
