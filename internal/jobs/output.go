package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
)

const (
	maxOutputFiles = 256
	// maxNewOutput is how much of a job's new output one read searches.
	maxNewOutput = 8 << 20
	// creationSlack is how long before a job's first process its output file may have been created.
	creationSlack = 10 * time.Second
)

// warningLine matches what a job can print for ever while it hangs: warnings, PyTorch's errors and C++ stacks, and XLA's message about a wait.
var warningLine = regexp.MustCompile(`(?i:warn)|\b[WE]\d{4} \d\d:\d\d:\d\d|NCCL INFO|\[[WE]\d{0,4} [\w:.]+[ \]]|frame #\d+|Exception raised from|may be stuck`)

// outputs counts the lines that show progress, in the files behind the standard output of a job's processes.
type outputs struct {
	// match is nil if every line but a warning is progress.
	match *regexp.Regexp
	files []*outputFile
	lines uint64
}

type outputFile struct {
	info os.FileInfo
	// offset is the start of the first line that has not been searched.
	offset int64
}

// read returns by how many bytes the files have grown. After an error, some progress may have been missed.
func (o *outputs) read(ctx context.Context, root host.Root, job *Job, processes []host.Instance) (growth int64, err error) {
	read := outputRead{outputs: o, job: job, budget: maxNewOutput}
	for _, process := range processes {
		if ctx.Err() != nil {
			return read.growth, errors.New("a job's output cannot be read in time")
		}
		file, openErr := root.OpenOutput(process, *job.UID)
		if openErr == nil {
			err = cmp.Or(err, read.add(ctx, file))
			file.Close()
		} else if !errors.Is(openErr, host.ErrNoOutputFile) {
			err = cmp.Or(err, openErr)
		}
	}
	// A file that is closed now is kept, so that its lines are not counted again if it returns.
	o.files = slices.DeleteFunc(o.files, func(f *outputFile) bool { return len(o.files) >= maxOutputFiles && !slices.Contains(read.open, f) })
	if err == nil && len(read.open) == 0 {
		err = host.ErrNoOutputFile
	}
	return read.growth, err
}

// outputRead is one pass over the files.
type outputRead struct {
	*outputs
	job            *Job
	open           []*outputFile
	budget, growth int64
}

func (r *outputRead) add(ctx context.Context, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	same := func(f *outputFile) bool { return os.SameFile(f.info, info) }
	if slices.ContainsFunc(r.open, same) {
		return nil
	}
	i := slices.IndexFunc(r.files, same)
	if i < 0 && len(r.files) >= maxOutputFiles {
		return fmt.Errorf("a job has more than %d output files", maxOutputFiles)
	}
	if i < 0 {
		i = len(r.files)
		r.files = append(r.files, &outputFile{info: info})
		// An older file may hold the lines of another job, or of this job before it was requeued.
		if host.Created(file).Before(r.job.Started.Add(-creationSlack)) {
			r.files[i].offset = info.Size()
		}
	}
	r.open = append(r.open, r.files[i])
	return r.count(ctx, file, info, r.files[i])
}

func (r *outputRead) count(ctx context.Context, file *os.File, info os.FileInfo, at *outputFile) error {
	growth := info.Size() - at.info.Size()
	at.info = info
	if growth < 0 {
		at.offset = 0
	}
	r.growth += max(growth, 0)
	from := min(max(at.offset, info.Size()-r.budget), info.Size())
	skipped := from > at.offset
	r.budget -= info.Size() - from
	at.offset = from
	count, err := progress.CountLines(ctx, file, &at.offset, info.Size(), r.isProgress)
	if r.match == nil && growth > 0 && at.offset == from {
		// A row of dots has no end of line.
		count++
	}
	r.lines += count
	if err == nil && skipped && count == 0 {
		return errors.New("a job's output grows faster than it can be read")
	}
	return err
}

func (o *outputs) isProgress(line []byte) bool {
	if o.match != nil {
		return o.match.Match(line)
	}
	return !warningLine.Match(line)
}
