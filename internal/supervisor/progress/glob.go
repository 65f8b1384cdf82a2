package progress

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// CheckGlob returns an error that names the key if the glob is malformed.
func CheckGlob(key, glob string) error {
	if _, err := filepath.Match(glob, ""); err != nil {
		return fmt.Errorf("%s is %q, which is not a valid glob: %w", key, glob, err)
	}
	return nil
}

// expandGlob is like [filepath.Glob], but returns the errors for directories that cannot be listed. A path may not exist.
func expandGlob(glob string) (paths []string, errs []error) {
	if !strings.ContainsAny(glob, `*?[\`) || filepath.Dir(glob) == glob {
		return []string{glob}, nil
	}
	dirs, errs := expandGlob(filepath.Dir(glob))
	pattern := filepath.Base(glob)
	for _, dir := range dirs {
		if !strings.ContainsAny(pattern, `*?[\`) {
			paths = append(paths, filepath.Join(dir, pattern))
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil && !isMissing(err) {
			errs = append(errs, err)
		}
		for _, entry := range entries {
			if matches, _ := filepath.Match(pattern, entry.Name()); matches {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, errs
}

func isMissing(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
