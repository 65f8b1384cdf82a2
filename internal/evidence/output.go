package evidence

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// OutputSize is how much of a job's output is searched for its last lines.
	OutputSize  = 8 << 10
	outputLines = 20
)

var outputReads = newBlockingReads[[]byte](8)

// lastOutput returns nothing if no process of the job writes to a file.
func lastOutput(ctx context.Context, root host.Root, processes []*process) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for _, p := range processes {
		text, err := outputReads.do(ctx, &p.Member, func() ([]byte, error) { return readEnd(root, &p.Member) })
		if !errors.Is(err, host.ErrNoOutputFile) {
			return lastLines(text), err
		}
	}
	return nil, nil
}

func readEnd(root host.Root, process *host.Member) ([]byte, error) {
	file, err := root.OpenOutput(process.Instance, process.UID)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(file, max(info.Size()-OutputSize, 0), OutputSize))
}

// lastLines keeps of each line what a terminal would show: a progress bar overwrites itself after a carriage return.
func lastLines(text []byte) (lines []string) {
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if line = line[strings.LastIndexByte(line, '\r')+1:]; line != "" {
			lines = append(lines, strings.ReplaceAll(line, "\t", " "))
		}
	}
	return last(lines, outputLines)
}
