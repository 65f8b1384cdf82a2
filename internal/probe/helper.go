package probe

import (
	"os"
	"os/exec"
	"path/filepath"
)

const helperName = "devicehealth"

// Helper finds the devicehealth executable, beside this one or on PATH. It is the
// probe of a collector that was built without cgo.
func Helper() (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), helperName)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(helperName)
}
