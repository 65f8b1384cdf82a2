//go:build !((linux && cgo) || darwin)

package reader

import "errors"

// Linked is true if this executable can load OpenCL.
const Linked = false

// Bind always fails.
func Bind[Func any](string, *Func) error {
	return errors.New("the devicehealth executable was built without OpenCL support: build it on Linux with CGO_ENABLED=1")
}
