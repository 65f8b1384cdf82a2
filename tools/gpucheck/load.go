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

// load is the program that keeps the GPU busy. Each line of progress that it prints is one step.
type load struct {
	*child
	mu    sync.Mutex
	steps steps
}

// steps counts consecutive steps.
type steps struct {
	count       int
	first, last time.Time
}

// rate returns steps per second. It measures from the first step to the last, so that partial steps at the ends of a window cause
// no error.
func (s steps) rate() (float64, bool) {
	return float64(s.count-1) / s.last.Sub(s.first).Seconds(), s.last.After(s.first)
}

// startLoad starts the load, and returns after its first step.
func (s *session) startLoad(ctx context.Context) (l *load, err error) {
	// CUDA_CACHE_DISABLE stops the driver from caching the compiled kernel in the user's home directory.
	cmd := exec.Command(filepath.Join(s.bundle, "cuda-load"))
	setting := "CUDA_CACHE_DISABLE=1"
	progress := regexp.MustCompile("^batch$")
	if len(s.command) > 0 {
		cmd = exec.Command(s.command[0], s.command[1:]...)
		setting = "PYTHONUNBUFFERED=1"
		progress = s.progress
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
	if err := l.await(ctx, s.timeout, func() bool { return l.takeSteps().count > 0 }); err != nil {
		l.stop()
		return nil, fmt.Errorf("the load printed no step: %w", err)
	}
	return l, nil
}

func (l *load) step(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.steps.count == 0 {
		l.steps.first = at
	}
	l.steps.count++
	l.steps.last = at
}

// takeSteps returns the steps since its last call.
func (l *load) takeSteps() (taken steps) {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken = l.steps
	l.steps = steps{}
	return taken
}
