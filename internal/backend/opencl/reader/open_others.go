//go:build !((linux && cgo) || darwin)

package reader

import "errors"

// Linked is true if this executable can load OpenCL.
const Linked = false

func open() (*library, error) {
	return nil, errors.New("the devicehealth executable was also built without OpenCL support: build it on Linux with CGO_ENABLED=1")
}
