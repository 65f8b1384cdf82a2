package drm

import (
	"os"
	"path/filepath"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// minProgressInterval keeps quick reads of many cards from competing for the runner's lock.
const minProgressInterval = time.Millisecond

// fileReader reads a card's files.
// A read error is never a fault, because amdgpu returns EPERM or EBUSY while it resets or suspends a card.
type fileReader struct {
	page host.Page
	// progress may be nil.
	progress backend.Progress
	// progressAt is when progress was last told that the driver answered.
	progressAt time.Time
}

// Read returns a file's content, which is valid until the next read, or nothing if the file cannot be read.
func (f *fileReader) Read(path string) []byte {
	content := f.page.Read(path)
	if f.progress != nil && len(content) > 0 && time.Since(f.progressAt) >= minProgressInterval {
		f.progressAt = time.Now()
		f.progress.Answered()
	}
	return content
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// matchingPaths lists the entries of dir that match a pattern. Unlike filepath.Glob, it does not treat dir as a pattern.
func matchingPaths(dir, pattern string) []string {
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
	for _, dir := range matchingPaths(filepath.Join(card, "device/hwmon"), "hwmon*") {
		if host.ReadText(dir, "name") == chip {
			return resolveLinks(dir)
		}
	}
	return ""
}

// resolveLinks resolves the symbolic links in a path once, so that later reads do not have to.
func resolveLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
