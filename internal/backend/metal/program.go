package metal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"
)

// maxOutput is many times the size of the registry of the largest Mac.
const maxOutput = 32 << 20

var errTooLong = errors.New("printed too much output")

// program is one of the system's commands.
type program struct {
	path string
	// running is a semaphore that is held until the process has exited. A process that is blocked
	// in a driver survives being killed, and no further process must be started meanwhile.
	running chan struct{}
}

func newProgram(path string) *program {
	return &program{path: path, running: make(chan struct{}, 1)}
}

// run returns the program's output. It returns as soon as the context ends.
func (p *program) run(ctx context.Context, arguments ...string) ([]byte, error) {
	var stdout, stderr boundedBuffer
	ended := make(chan error, 1)
	select {
	case p.running <- struct{}{}:
		cmd := exec.CommandContext(ctx, p.path, arguments...)
		cmd.Stdout = &stdout
		cmd.Stderr = &stderr
		cmd.WaitDelay = time.Second
		go func() {
			err := cmd.Run()
			<-p.running
			ended <- err
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-ended:
		switch {
		case err == nil:
			return stdout.buffer.Bytes(), nil
		case stdout.overflowed:
			return nil, fmt.Errorf("%s %w", p.path, errTooLong)
		case ctx.Err() == nil:
			return nil, fmt.Errorf("%s failed (%w) and printed %s", p.path, err, excerpt(append(stderr.buffer.Bytes(), stdout.buffer.Bytes()...)))
		}
	case <-ctx.Done():
	}
	return nil, fmt.Errorf("%s %w", p.path, context.Cause(ctx))
}

// excerpt quotes the start of some output, for a message.
func excerpt(output []byte) string {
	output = bytes.TrimSpace(output)
	if len(output) == 0 {
		return "nothing"
	}
	return fmt.Sprintf("%.100q", output)
}

type boundedBuffer struct {
	buffer     bytes.Buffer
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.overflowed = b.buffer.Len()+len(p) > maxOutput
	if b.overflowed {
		return 0, errTooLong
	}
	return b.buffer.Write(p)
}
