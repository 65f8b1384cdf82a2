//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	keptLines = 200
	// exitGrace is how long a program has between SIGTERM and SIGKILL.
	exitGrace = 5 * time.Second
	pollEvery = 5 * time.Millisecond
)

var errNoAnswer = errors.New("no answer in time (see --patience)")

// child is a program that should run until it is stopped, in a process group of its own.
type child struct {
	name   string
	cmd    *exec.Cmd
	exited chan struct{}

	mu    sync.Mutex
	lines []string
}

// startChild starts a program, and gives each line of its output to a function.
func startChild(name string, cmd *exec.Cmd, each func(line string)) (*child, error) {
	from, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer to.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = to, to, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be started: %w", name, err), from.Close())
	}
	c, read := &child{name: name, cmd: cmd, exited: make(chan struct{})}, make(chan struct{})
	go func() {
		defer close(read)
		defer from.Close()
		lines := bufio.NewScanner(from)
		lines.Split(scanUpdates)
		for lines.Scan() {
			if line := lines.Text(); line != "" {
				each(line)
				c.mu.Lock()
				c.lines = append(c.lines[max(0, len(c.lines)-keptLines):], line)
				c.mu.Unlock()
			}
		}
	}()
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // failure reads ProcessState.
		select {
		case <-read:
		case <-time.After(exitGrace):
		}
	}()
	return c, nil
}

// scanUpdates also ends a line at a carriage return, as progress bars do, and cuts one that is too long.
func scanUpdates(data []byte, atEOF bool) (int, []byte, error) {
	if end := strings.IndexAny(string(data), "\r\n"); end >= 0 {
		return end + 1, data[:end], nil
	}
	if len(data) > 0 && (atEOF || len(data) >= bufio.MaxScanTokenSize) {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// output is the last of what it printed.
func (c *child) output() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.lines, "\n")
}

// failure is nil while it runs.
func (c *child) failure() error {
	select {
	case <-c.exited:
		output := c.output()
		return fmt.Errorf("%s ended early, with %v: %s", c.name, c.cmd.ProcessState, output[strings.LastIndex(output, "\n")+1:])
	default:
		return nil
	}
}

// outlast waits for some time, and fails if the program or the context ends first.
func (c *child) outlast(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-c.exited:
		return c.failure()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// await waits until a condition holds.
func (c *child) await(ctx context.Context, patience time.Duration, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: %w", c.name, errNoAnswer)
		}
		if err := c.outlast(ctx, pollEvery); err != nil {
			return err
		}
	}
	return nil
}

// stop ends the program and the rest of its group.
func (c *child) stop() {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if syscall.Kill(-c.cmd.Process.Pid, signal) != nil {
			return
		}
		select {
		case <-c.exited:
		case <-time.After(exitGrace):
		}
	}
}
