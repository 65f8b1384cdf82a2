package progress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	maxFiles = 10_000
	// chunkSize is also the longest line: a longer one is matched in pieces.
	chunkSize = 64 << 10
)

// Files counts the changes to the files of a glob or, given a pattern, the new lines that match.
type Files struct {
	glob  string
	match *regexp.Regexp

	// known is nil until the first read, which only sets the baseline.
	known map[string]*position
	total uint64
}

type position struct {
	info os.FileInfo
	// offset is the start of the first line that has not been matched.
	offset int64
}

// CheckGlob returns an error that names the key if the glob is malformed.
func CheckGlob(key, glob string) error {
	if _, err := filepath.Match(glob, ""); err != nil {
		return fmt.Errorf("%s is %q, which is not a valid glob: %w", key, glob, err)
	}
	return nil
}

// NewFiles returns a source for the files of a glob. match may be nil.
func NewFiles(glob string, match *regexp.Regexp) *Files { return &Files{glob: glob, match: match} }

// Read counts the changes since the previous read. If the context ends first, the next read continues from there.
func (f *Files) Read(ctx context.Context) (Progress, error) {
	paths, err := filepath.Glob(f.glob)
	if len(paths) == 0 {
		// The glob may be a literal name with special characters. If it is not, Stat gives the error to report.
		_, err = os.Stat(f.glob)
		if err == nil {
			paths = []string{f.glob}
		}
	}
	if len(paths) > maxFiles {
		return Progress{}, fmt.Errorf("%s matches %d files, and the limit is %d", f.glob, len(paths), maxFiles)
	}
	baseline := f.known == nil
	known := make(map[string]*position, len(paths))
	for _, path := range paths {
		at, readErr := f.readOne(ctx, path, baseline)
		if at != nil {
			known[path] = at
		}
		if !errors.Is(readErr, os.ErrNotExist) {
			err = errors.Join(err, readErr)
		}
	}
	// If no file exists, a rotation may be in progress. The old positions are kept, so that the new file counts as a rotation.
	if len(known) > 0 || baseline {
		f.known = known
	}
	if err != nil {
		return Progress{Total: f.total, Work: watchdog.WorkUnknown}, err
	}
	return Progress{Total: f.total}, nil
}

func (f *Files) readOne(ctx context.Context, path string, baseline bool) (*position, error) {
	before := f.known[path]
	info, err := os.Stat(path)
	if err != nil {
		return before, err
	}
	at := &position{info: info}
	switch {
	case baseline:
		at.offset = info.Size()
	case before == nil:
		if f.match == nil {
			f.total++
		}
	case !os.SameFile(info, before.info) || info.Size() < before.info.Size():
		// Rotated or truncated, perhaps with lines that were never seen.
		f.total++
	default:
		at.offset = before.offset
		if f.match == nil && (info.Size() != before.info.Size() || !info.ModTime().Equal(before.info.ModTime())) {
			f.total++
		}
	}
	if f.match == nil || !info.Mode().IsRegular() {
		return at, nil
	}
	return at, f.countLines(ctx, path, at)
}

// countLines counts the new lines that match. A carriage return also ends a line, because progress bars use it.
func (f *Files) countLines(ctx context.Context, path string, at *position) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(chunkSize, at.info.Size()-at.offset))
	for at.offset < at.info.Size() {
		if ctx.Err() != nil {
			return fmt.Errorf("%s grows faster than it can be read", path)
		}
		n, err := file.ReadAt(buffer, at.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		consumed := bytes.LastIndexAny(buffer[:n], "\r\n") + 1
		if consumed == 0 && n < chunkSize {
			// The last line is incomplete.
			return nil
		}
		if consumed == 0 {
			consumed = n
		}
		for line := range bytes.Lines(buffer[:consumed]) {
			for part := range bytes.SplitSeq(bytes.TrimRight(line, "\r\n"), []byte{'\r'}) {
				if len(part) > 0 && f.match.Match(part) {
					f.total++
				}
			}
		}
		at.offset += int64(consumed)
	}
	return nil
}
