package probe

import (
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const helperName = "devicehealth"

// Helper finds the devicehealth executable, beside this one or on PATH. It is the
// probe of a collector that was built without cgo.
func Helper() (string, error) { return host.FindProgram(helperName) }

// Executable returns the probe for a library: this executable if it can load libraries, and otherwise the [Helper].
func Executable(library string, linked bool) (string, error) {
	if linked {
		return Self()
	}
	path, err := Helper()
	if err != nil {
		return "", fmt.Errorf("this collector was built without cgo and cannot load %s: put the devicehealth executable "+
			"beside it or on PATH, or build it with cgo_enabled: true in the builder's dist section", library)
	}
	return path, nil
}
