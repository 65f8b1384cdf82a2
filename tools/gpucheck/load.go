//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"time"
)

// load is the work on the GPU. Each line that it prints is a step.
type load struct {
	*child
	mu    sync.Mutex
	steps steps
}

// steps is a run of steps.
type steps struct {
	count       int
	first, last time.Time
}

// rate is in steps a second. It is from one step to another, so that the ends of a window round nothing.
func (s steps) rate() (float64, bool) {
	return float64(s.count-1) / s.last.Sub(s.first).Seconds(), s.last.After(s.first)
}

// startLoad returns once the load has made a step.
func (s *session) startLoad(ctx context.Context) (l *load, err error) {
	// The driver would keep the compiled kernel in the user's home.
	cmd, setting, progress := exec.Command(filepath.Join(s.bundle, "cuda-load")), "CUDA_CACHE_DISABLE=1", regexp.MustCompile("^batch$")
	if len(s.command) > 0 {
		cmd, setting, progress = exec.Command(s.command[0], s.command[1:]...), "PYTHONUNBUFFERED=1", s.progress
	}
	l = &load{}
	cmd.Env = append(os.Environ(), setting, "CUDA_VISIBLE_DEVICES="+s.target.ID)
	l.child, err = startChild("the load", cmd, func(line string) {
		if progress.MatchString(line) {
			l.step(time.Now())
		}
	})
	if err != nil {
		return nil, err
	}
	if err := l.await(ctx, s.patience, func() bool { return l.take().count > 0 }); err != nil {
		l.stop()
		return nil, fmt.Errorf("no step of work was printed: %w", err)
	}
	return l, nil
}

func (l *load) step(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.steps.count == 0 {
		l.steps.first = at
	}
	l.steps.count, l.steps.last = l.steps.count+1, at
}

// take returns the steps since it was last called.
func (l *load) take() (taken steps) {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken, l.steps = l.steps, steps{}
	return taken
}
