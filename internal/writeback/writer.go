// Package writeback writes changes to storage in the background, so that a slow or failing disk does not block the
// code that makes them.
package writeback

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

// ErrRecordsLost is returned by storage that was damaged or removed while in use. Records that were written before
// may be missing from now on.
var ErrRecordsLost = errors.New("the file was damaged, replaced or removed while in use")

// Priority is how soon a change must be written. One write stores the waiting changes of every priority.
type Priority uint8

const (
	nothingToWrite Priority = iota
	// Low is for changes that users cause. After a burst, they cause at most one write in lowInterval.
	Low
	// High changes cause at most one write in highInterval.
	High
	// Immediate changes wait only for a write that has already begun.
	Immediate
)

const (
	lowInterval  = 200 * time.Millisecond
	lowBurst     = 50
	highInterval = 20 * time.Millisecond
	// The delay after a failed write doubles from minRetryDelay to maxRetryDelay.
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 3 * time.Second
	// HangTimeout is how long storage may take to answer before it is reported as hung.
	HangTimeout = 5 * time.Second
)

// Settings configures a [Writer].
type Settings struct {
	// Write stores all waiting changes. If it fails, it must keep them for the next call.
	Write func() error
	// Release is called after the last write.
	Release func()
	// Subject names what is written, in Problems.
	Subject  string
	Problems *problem.List
}

// Writer calls a write function on its own goroutine, and calls it again until it succeeds.
type Writer struct {
	settings   Settings
	wake, done chan struct{}

	mu sync.Mutex
	// waiting is the highest priority of the changes whose write has not begun.
	waiting Priority
	closing bool
	// nextWrite and runningWrite are closed when that write ends. runningWrite is nil between writes.
	nextWrite, runningWrite chan struct{}
	// lastBegan is when the latest write began, and lowAllowedAt is the earliest time for a write of low priority.
	lastBegan, lowAllowedAt time.Time
	// retryDelay is 0 unless the latest write failed.
	retryDelay time.Duration
	retryAt    time.Time
}

// Start returns a writer that has nothing to write yet.
func Start(settings Settings) *Writer {
	w := &Writer{settings: settings, wake: make(chan struct{}, 1), done: make(chan struct{}), nextWrite: make(chan struct{})}
	go w.run()
	return w
}

// Schedule asks for a write. It never blocks.
func (w *Writer) Schedule(priority Priority) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.raise(priority)
}

func (w *Writer) raise(priority Priority) {
	if priority > w.waiting {
		w.waiting = priority
		Signal(w.wake)
	}
}

// Flush gives the waiting changes a priority, and waits until they are written or their write has taken the timeout.
// It does not wait for storage that is already known to fail or to take longer.
func (w *Writer) Flush(priority Priority, timeout time.Duration) {
	w.mu.Lock()
	written := w.runningWrite
	failing := w.retryDelay > 0 || w.hasTaken(timeout)
	if w.waiting != nothingToWrite {
		w.raise(priority)
		written = w.nextWrite
		timeout += max(time.Until(w.dueAt()), 0)
	}
	w.mu.Unlock()
	if written == nil || failing {
		return
	}
	select {
	case <-written:
	case <-w.done:
	case <-time.After(timeout):
	}
}

// Close writes once more, even if storage is failing. It reports whether everything was written within the timeout.
func (w *Writer) Close(timeout time.Duration) bool {
	w.mu.Lock()
	w.closing = true
	hung := w.hasTaken(timeout)
	w.mu.Unlock()
	Signal(w.wake)
	if hung {
		return false
	}
	select {
	case <-w.done:
		return w.retryDelay == 0
	case <-time.After(timeout):
		return false
	}
}

func (w *Writer) hasTaken(limit time.Duration) bool {
	return w.runningWrite != nil && time.Since(w.lastBegan) >= limit
}

// dueAt returns when the waiting changes are to be written.
func (w *Writer) dueAt() time.Time {
	switch {
	case w.retryDelay > 0:
		return w.retryAt
	case w.waiting == Low:
		return w.lowAllowedAt
	case w.waiting == High:
		return w.lastBegan.Add(highInterval)
	default:
		return time.Time{}
	}
}

func (w *Writer) run() {
	defer close(w.done)
	defer w.settings.Release()
	for {
		w.mu.Lock()
		closing, idle, delay := w.closing, w.waiting == nothingToWrite, time.Until(w.dueAt())
		w.mu.Unlock()
		switch {
		case closing:
			w.write()
			return
		case idle:
			<-w.wake
		case delay > 0:
			select {
			case <-w.wake:
			case <-time.After(delay):
			}
		default:
			w.write()
		}
	}
}

func (w *Writer) write() {
	w.begin()
	reported := make(chan struct{})
	hang := time.AfterFunc(HangTimeout, func() {
		defer close(reported)
		w.report(fmt.Errorf("the storage has not answered for %v", HangTimeout))
	})
	err := w.settings.Write()
	if !hang.Stop() {
		<-reported
	}
	w.report(err)
	w.end(err)
}

func (w *Writer) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = nothingToWrite
	w.runningWrite = w.nextWrite
	w.nextWrite = make(chan struct{})
	w.lastBegan = time.Now()
	// Each write uses one interval of the allowance, which builds up again while nothing is written.
	unused := min(max(w.lastBegan.Sub(w.lowAllowedAt), 0), lowBurst*lowInterval)
	w.lowAllowedAt = w.lastBegan.Add(lowInterval - unused)
}

func (w *Writer) end(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.runningWrite)
	w.runningWrite = nil
	if err == nil {
		w.retryDelay = 0
		return
	}
	w.raise(Low)
	w.retryDelay = min(max(2*w.retryDelay, minRetryDelay), maxRetryDelay)
	w.retryAt = time.Now().Add(w.retryDelay)
}

func (w *Writer) report(err error) {
	if err == nil {
		w.settings.Problems.Clear(client.ProblemStorage, w.settings.Subject)
		return
	}
	w.settings.Problems.Set(client.ProblemStorage, w.settings.Subject, fmt.Sprintf(
		"cannot be stored: %v. Changes are kept in memory until a write succeeds. Check the disk, its free space, and the owner of the directory", err))
}
