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
	maxOutputLines = 200
	// exitGrace is how long a program has between SIGTERM and SIGKILL.
	exitGrace    = 5 * time.Second
	pollInterval = 5 * time.Millisecond
)

var errTimeout = errors.New("timed out (see --patience)")

// child is a program that should run until it is stopped, in a process group of its own.
type child struct {
	name   string
	cmd    *exec.Cmd
	exited chan struct{}

	mu    sync.Mutex
	lines []string
}

// startChild starts a program, and calls onLine with each line of its output.
func startChild(name string, cmd *exec.Cmd, onLine func(line string)) (*child, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd.Stdout = writer
	cmd.Stderr = writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s cannot be started: %w", name, err), reader.Close())
	}
	c := &child{name: name, cmd: cmd, exited: make(chan struct{})}
	outputRead := make(chan struct{})
	go func() {
		defer close(outputRead)
		defer reader.Close()
		lines := bufio.NewScanner(reader)
		lines.Split(scanProgressLines)
		for lines.Scan() {
			if line := lines.Text(); line != "" {
				onLine(line)
				c.mu.Lock()
				c.lines = append(c.lines[max(0, len(c.lines)-maxOutputLines):], line)
				c.mu.Unlock()
			}
		}
	}()
	go func() {
		defer close(c.exited)
		_ = cmd.Wait() // exitError reads ProcessState.
		select {
		case <-outputRead:
		case <-time.After(exitGrace):
		}
	}()
	return c, nil
}

// scanProgressLines splits lines at newlines and at carriage returns, which progress bars use. It also splits a line that is too
// long.
func scanProgressLines(data []byte, atEOF bool) (int, []byte, error) {
	if end := strings.IndexAny(string(data), "\r\n"); end >= 0 {
		return end + 1, data[:end], nil
	}
	if len(data) > 0 && (atEOF || len(data) >= bufio.MaxScanTokenSize) {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// output returns the last lines that the program printed.
func (c *child) output() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.lines, "\n")
}

// exitError returns nil while the program runs, and afterwards an error with its last line of output.
func (c *child) exitError() error {
	select {
	case <-c.exited:
		output := c.output()
		return fmt.Errorf("%s exited early with %v: %s", c.name, c.cmd.ProcessState, output[strings.LastIndex(output, "\n")+1:])
	default:
		return nil
	}
}

// runFor waits for the duration. It returns an error if the program exits or the context ends first.
func (c *child) runFor(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
		return nil
	case <-c.exited:
		return c.exitError()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// await waits until a condition holds.
func (c *child) await(ctx context.Context, timeout time.Duration, done func() bool) error {
	for deadline := time.Now().Add(timeout); !done(); {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s: %w", c.name, errTimeout)
		}
		if err := c.runFor(ctx, pollInterval); err != nil {
			return err
		}
	}
	return nil
}

// stop ends the program and all other processes in its process group.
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
