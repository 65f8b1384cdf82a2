// Package captures locates output that was captured from real devices. The captures belong to other projects, so they
// are kept in ../shared/data, beside the checkout. Synthetic fixtures in the repository test the same code without them.
package captures

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Path returns the absolute path of a file or directory in ../shared/data. It skips the test if ../shared/data does not
// exist, even with CI=true, because the captures cannot be installed. A missing file inside it is the caller's error.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	dir := filepath.Join(moduleRoot(tb), "..", "shared", "data")
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		tb.Skip("optional captures of real devices are not in ../shared/data; synthetic fixtures test the same code")
	}
	return filepath.Join(dir, name)
}

func moduleRoot(tb testing.TB) string {
	tb.Helper()
	dir, err := os.Getwd()
	if err != nil {
		tb.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	tb.Fatal("the working directory is not inside a Go module")
	return ""
}
