//go:build (linux && cgo) || darwin

package reader

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
)

// Linked is true if this executable can load OpenCL. On Linux, purego could load it without
// cgo, but importing purego would turn a static collector into a dynamically linked one.
const Linked = true

// load makes the loader's functions global, as they are in a program that is linked with it.
// A library in LD_PRELOAD, such as a tracer, then gets the calls first.
var load = sync.OnceValue(func() error {
	path := "libOpenCL.so.1"
	if runtime.GOOS == "darwin" {
		path = "/System/Library/Frameworks/OpenCL.framework/OpenCL"
	}
	_, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	return err
})

// Bind sets a variable of a function type to an OpenCL function. It must run in a probe.
func Bind[Func any](name string, function *Func) error {
	if err := load(); err != nil {
		return fmt.Errorf("the ICD loader cannot be loaded (%w): install it (ocl-icd-libopencl1 on Debian), or put its directory in LD_LIBRARY_PATH", err)
	}
	symbol, err := purego.Dlsym(purego.RTLD_DEFAULT, name)
	if err != nil {
		return fmt.Errorf("the OpenCL library does not have the function %s: reinstall the ICD loader", name)
	}
	purego.RegisterFunc(function, symbol)
	return nil
}
