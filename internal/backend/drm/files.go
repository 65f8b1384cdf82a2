package drm

import (
	"os"
	"path/filepath"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// files reads a card's files. An error is never a fault: amdgpu returns EPERM or EBUSY while it resets or suspends a card.
type files struct {
	page host.Page
	// progress may be nil.
	progress backend.Progress
}

// Read returns a file's content, which is valid until the next read, or nothing if it cannot be read.
func (f *files) Read(path string) []byte {
	content := f.page.Read(path)
	if f.progress != nil && len(content) > 0 {
		f.progress.Answered()
	}
	return content
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// matching lists what a pattern matches in a directory, whose own name is not taken for one.
func matching(dir, pattern string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if matched, _ := filepath.Match(pattern, entry.Name()); matched {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func findHwmon(card, chip string) string {
	for _, dir := range matching(filepath.Join(card, "device/hwmon"), "hwmon*") {
		if host.ReadText(dir, "name") == chip {
			return resolved(dir)
		}
	}
	return ""
}

// resolved saves each later read the walk through sysfs's links.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
