//go:build (linux && cgo) || darwin

package reader

import (
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// Linked is true if this executable can load OpenCL. On Linux, purego could load it without
// cgo, but importing purego would turn a static collector into a dynamically linked one.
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
			return nil, fmt.Errorf("%s does not have the function %s: reinstall the ICD loader", path, call.name)
		}
		purego.RegisterFunc(call.into, symbol)
	}
	return lib, nil
}
