package drm

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/proc"
)

// files reads sysfs attributes in three system calls each, fewer than half of [os.ReadFile]'s.
type files struct {
	// The kernel gives an attribute whole, and all that is wanted of any is in its first kilobyte.
	buffer [1024]byte
}

// read returns a file's content until the next read, or nothing. No error is a
// fault: amdgpu answers EPERM or EBUSY while it resets or suspends a card.
func (f *files) read(path string) []byte {
	if path == "" {
		return nil
	}
	descriptor, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(descriptor)
	size, _ := syscall.Read(descriptor, f.buffer[:])
	return f.buffer[:max(size, 0)]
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
		if proc.ReadText(dir, "name") == chip {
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
