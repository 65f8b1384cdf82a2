package evidence

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	maxStacks     = 64
	maxFrames     = 64
	maxDumpSize   = 4 << 20
	maxReasonSize = 1 << 10
)

var (
	errNoPySpy = errors.New("py-spy is not on the PATH of the command, or not in the collector's watchdog::py_spy")
	// py-spy's own messages are not passed on, because they may quote the process.
	errPySpyFailed = errors.New("py-spy cannot read the process, which may not be Python")
	errPySpyDenied = errors.New("py-spy may not read the process: it needs CAP_SYS_PTRACE, or the job's user and kernel.yama.ptrace_scope=0")

	stackReads = newBlockingReads[[]client.Frame](8)
)

// dumpedThread is the part of the output of `py-spy dump --json` that is used.
type dumpedThread struct {
	ThreadID int32 `json:"os_thread_id"`
	Frames   []struct {
		Name          string `json:"name"`
		Filename      string `json:"filename"`
		ShortFilename string `json:"short_filename"`
		Line          int    `json:"line"`
	} `json:"frames"`
}

// readStacks returns an error if any process has no stack afterwards.
func readStacks(ctx context.Context, pySpy string, processes []*process) error {
	if pySpy == "" {
		return errNoPySpy
	}
	return forEach(first(processes, maxStacks), func(p *process) error {
		stack, err := stackReads.do(ctx, &p.Member, func() ([]client.Frame, error) {
			stack, err := dump(ctx, pySpy, p.PID)
			if errors.Is(err, errPySpyFailed) {
				// py-spy does not pause the process, which can change the stack under it.
				return dump(ctx, pySpy, p.PID)
			}
			return stack, err
		})
		switch {
		case p.stack == nil && err != nil:
			return fmt.Errorf("process %d: %w", p.PID, err)
		case p.stack == nil:
			p.stack = stack
		case err == nil && !slices.Equal(stack, p.stack):
			p.stackChanged = true
			// A rank that was in a collective at either time is not outside it.
			if inCollective(stack) {
				p.stack = stack
			}
		}
		return nil
	})
}

func dump(ctx context.Context, pySpy string, pid int32) ([]client.Frame, error) {
	command := exec.CommandContext(ctx, pySpy, "dump", "--nonblocking", "--json", "--pid", strconv.Itoa(int(pid)))
	output, reason := &firstBytes{limit: maxDumpSize}, &firstBytes{limit: maxReasonSize}
	command.Stdout, command.Stderr = output, reason
	command.WaitDelay = stepTimeout
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("cannot run py-spy: %w", err)
	}
	_ = command.Wait() // The output tells whether it worked.
	var threads []dumpedThread
	switch err := json.Unmarshal(output.kept, &threads); {
	case err == nil && len(threads) > 0:
		return mainStack(threads, pid), nil
	case bytes.Contains(bytes.ToLower(reason.kept), []byte("permission denied")):
		return nil, errPySpyDenied
	default:
		return nil, errPySpyFailed
	}
}

// firstBytes is a writer that drops everything past a limit.
type firstBytes struct {
	limit int
	kept  []byte
}

func (f *firstBytes) Write(data []byte) (int, error) {
	f.kept = append(f.kept, first(data, f.limit-len(f.kept))...)
	return len(data), nil
}

func mainStack(threads []dumpedThread, pid int32) (stack []client.Frame) {
	// Python lists its oldest thread last. In a container, the ids may be missing or be those of its pid namespace.
	main := threads[len(threads)-1]
	if i := slices.IndexFunc(threads, func(t dumpedThread) bool { return t.ThreadID == pid }); i >= 0 {
		main = threads[i]
	}
	for _, f := range first(main.Frames, maxFrames) {
		library := strings.Contains(f.Filename, "/lib/python") || strings.Contains(f.Filename, "-packages/") || strings.HasPrefix(f.Filename, "<frozen ")
		stack = append(stack, client.Frame{Function: cleanText(f.Name), File: cleanText(cmp.Or(f.ShortFilename, f.Filename)), Line: f.Line, Library: library})
	}
	return stack
}

// stackGroups numbers the different stacks from 1.
type stackGroups struct {
	list []client.StackGroup
	ids  map[string]int
}

// add returns the id of a stack's group, or 0 for no stack.
func (g *stackGroups) add(stack []client.Frame) int {
	if len(stack) == 0 {
		return 0
	}
	var key strings.Builder
	for _, frame := range stack {
		key.WriteString(frame.String())
	}
	if g.ids == nil {
		g.ids = map[string]int{}
	}
	if g.ids[key.String()] == 0 {
		g.list = append(g.list, client.StackGroup{ID: len(g.list) + 1, Stack: stack})
		g.ids[key.String()] = len(g.list)
	}
	return g.ids[key.String()]
}
