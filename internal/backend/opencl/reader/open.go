//go:build (linux && cgo) || darwin

package reader

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// Linked says whether this executable can load OpenCL. On Linux purego could do
// so without cgo, but importing it would make a static collector a dynamic one.
const Linked = true

func open() (*library, error) {
	path := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		path = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	handle, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("the ICD loader cannot be loaded (%w): install it (ocl-icd-libopencl1 on Debian), or put its directory in LD_LIBRARY_PATH", err)
	}
	lib := &library{}
	for _, call := range [...]struct {
		name string
		into any
	}{
		{"clGetPlatformIDs", &lib.getPlatformIDs},
		{"clGetPlatformInfo", &lib.getPlatformInfo},
		{"clGetDeviceIDs", &lib.getDeviceIDs},
		{"clGetDeviceInfo", &lib.getDeviceInfo},
	} {
		symbol, err := purego.Dlsym(handle, call.name)
		if err != nil {
			return nil, fmt.Errorf("%s has no %s: install the ICD loader again", path, call.name)
		}
		purego.RegisterFunc(call.into, symbol)
	}
	return lib, nil
}
