package devicetest

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/command"
)

const (
	// A shell exits with these if it cannot run or find a program.
	notRunnableStatus, notFoundStatus = 126, 127
	// shownOutput is how many bytes from the end of a command's output explain its failure.
	shownOutput = 200
)

// runCommands also runs on a device that OpenCL could not test, because a command may still find its fault.
func (r *run) runCommands(ctx context.Context, s *subject) {
	for _, line := range r.Commands {
		if s.Outcome != Failed {
			s.end(r.runCommand(ctx, s, line))
		}
	}
}

func (r *run) runCommand(ctx context.Context, s *subject, line string) error {
	if ctx.Err() != nil {
		return whyEnded(ctx)
	}
	reportStep := r.progressOf(s)
	reportStep("running " + line)
	defer reportStep("")
	index := ""
	if s.Index >= 0 {
		index = strconv.Itoa(s.Index)
	}
	runner := command.Runner{KeepsCapabilities: true, KillsOnCancel: true, Env: slices.Concat(os.Environ(), visibleDevices(&s.Identity), []string{
		"DEVICEHEALTH_DEVICE=" + s.ID, "DEVICEHEALTH_INDEX=" + index, "DEVICEHEALTH_PCI_ADDRESS=" + s.PCIAddress, "DEVICEHEALTH_LEVEL=" + r.Level.String(),
	})}
	defer runner.Close()
	ended, err := runner.Run(ctx, command.Line{"/bin/sh", "-c", line}, math.MaxInt64)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w while running the command", whyEnded(ctx))
	case ended == nil:
		return err
	}
	if output := strings.Join(strings.Fields(ended.Output), " "); output != "" {
		err = fmt.Errorf("%w: %s", err, output[max(0, len(output)-shownOutput):])
	}
	if ended.ExitCode == notRunnableStatus || ended.ExitCode == notFoundStatus {
		return err
	}
	return deviceFault{err}
}
