package host

import (
	"os"
	"os/exec"
	"path/filepath"
)

// FindProgram returns the path of a program that is beside this executable, or else on PATH.
func FindProgram(name string) (string, error) {
	if self, err := os.Executable(); err == nil {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(self), name)); err == nil {
			return path, nil
		}
	}
	return exec.LookPath(name)
}
