package progress

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

const (
	maxFiles = 10_000
	// chunkSize is also the longest line: a longer one is matched in pieces.
	chunkSize = 64 << 10
)

var errNotAFile = errors.New("is not a regular file: give the file that the workload writes to")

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
	// endsWithRunMessage is true if the file last grew by messages of `devicehealth run` alone.
	// A network file system can change the modification time again when it writes them out.
	endsWithRunMessage bool
}

// NewFiles returns a source for the files of a glob. match may be nil.
func NewFiles(glob string, match *regexp.Regexp) *Files { return &Files{glob: glob, match: match} }

// String returns the glob.
func (f *Files) String() string { return f.glob }

// Read counts the changes since the previous read. If the context ends first, the next read continues from there.
func (f *Files) Read(ctx context.Context) (Progress, error) {
	if err := f.read(ctx); err != nil {
		return Progress{Total: f.total, Work: watchdog.WorkUnknown}, err
	}
	return Progress{Total: f.total}, nil
}

// read returns an error if there is no usable file, or if it may have missed progress.
func (f *Files) read(ctx context.Context) error {
	paths, errs := expandGlob(f.glob)
	// The glob may be a literal name with special characters. A known file counts even if its directory cannot be listed now.
	paths = slices.AppendSeq(append(paths, f.glob), maps.Keys(f.known))
	slices.Sort(paths)
	baseline := f.known == nil
	known := map[string]*position{}
	var failure, skipped error
	for _, path := range slices.Compact(paths) {
		if len(known) > maxFiles {
			break
		}
		at, err := f.readOne(ctx, path, baseline)
		switch {
		case isMissing(err):
		case at == nil:
			errs = append(errs, err)
		default:
			known[path] = at
			failure = cmp.Or(failure, err)
		}
	}
	for _, err := range errs {
		// A glob can also match other users' directories, and things that are not logs.
		if errors.Is(err, os.ErrPermission) || errors.Is(err, errNotAFile) {
			skipped = cmp.Or(skipped, err)
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	// If no file exists, a rotation may be in progress. The old positions are kept, so that the new file counts as a rotation.
	if len(known) > 0 || (baseline && failure == nil) {
		f.known = known
	}
	if len(known) > maxFiles {
		return fmt.Errorf("%s matches more than %d files: give a narrower glob", f.glob, maxFiles)
	}
	if len(known) == 0 {
		return cmp.Or(failure, skipped, error(&os.PathError{Op: "stat", Path: f.glob, Err: syscall.ENOENT}))
	}
	return failure
}

func (f *Files) readOne(ctx context.Context, path string, baseline bool) (*position, error) {
	before := f.known[path]
	info, err := os.Stat(path)
	if err != nil {
		return before, err
	}
	// A directory changes when a file is added to it. What passes through a FIFO or a device cannot be seen.
	if !info.Mode().IsRegular() && (!info.IsDir() || f.match != nil) {
		return nil, fmt.Errorf("%s %w", path, errNotAFile)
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
		if f.match == nil {
			f.countChange(path, before, at)
		}
	}
	if f.match == nil {
		return at, nil
	}
	return at, f.countLines(ctx, path, at)
}

// countChange counts a change of size or modification time.
func (f *Files) countChange(path string, before, at *position) {
	grew := at.info.Size() != before.info.Size()
	at.endsWithRunMessage = before.endsWithRunMessage
	if grew {
		at.endsWithRunMessage = at.info.Mode().IsRegular() && onlyRunMessages(path, before.info.Size(), at.info.Size())
	}
	if !at.endsWithRunMessage && (grew || !at.info.ModTime().Equal(before.info.ModTime())) {
		f.total++
	}
}

func (f *Files) countLines(ctx context.Context, path string, at *position) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	count, err := CountLines(ctx, file, &at.offset, at.info.Size(), f.match.Match)
	f.total += count
	return err
}

// CountLines counts the lines that match, from an offset up to a size, and moves the offset past the last complete line.
// A carriage return also ends a line, because progress bars use it.
func CountLines(ctx context.Context, file *os.File, offset *int64, size int64, matches func(line []byte) bool) (count uint64, err error) {
	buffer := make([]byte, min(chunkSize, size-*offset))
	for *offset < size {
		if ctx.Err() != nil {
			return count, fmt.Errorf("%s grows faster than it can be read: use a simpler pattern, or none", file.Name())
		}
		n, err := file.ReadAt(buffer, *offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return count, err
		}
		consumed := bytes.LastIndexAny(buffer[:n], "\r\n") + 1
		if consumed == 0 && n < chunkSize {
			// The last line is incomplete.
			break
		}
		if consumed == 0 {
			consumed = n
		}
		for line := range bytes.Lines(buffer[:consumed]) {
			for part := range bytes.SplitSeq(bytes.TrimRight(line, "\r\n"), []byte{'\r'}) {
				if len(part) > 0 && matches(part) && !hasRunMessage(part) {
					count++
				}
			}
		}
		*offset += int64(consumed)
	}
	return count, nil
}
