package display

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	clearLine        = "\r\x1b[K"
	progressInterval = 100 * time.Millisecond
	defaultWidth     = 80
)

// Progress shows on one line of a terminal what is being done, and for how long. It is safe for concurrent use.
type Progress struct {
	mu      sync.Mutex
	steps   map[string]string
	stop    chan struct{}
	drawing sync.WaitGroup
}

// StartProgress draws until [Progress.Stop]. width is 0 if it is not known.
func StartProgress(terminal io.Writer, width int) *Progress {
	p := &Progress{steps: map[string]string{}, stop: make(chan struct{})}
	p.drawing.Go(func() {
		defer fmt.Fprint(terminal, clearLine)
		began := time.Now()
		for ticks := time.Tick(progressInterval); ; {
			// A line that wraps cannot be cleared.
			fmt.Fprintf(terminal, "%s%.*s", clearLine, cmp.Or(width, defaultWidth)-1, formatDuration(time.Since(began))+" "+p.text())
			select {
			case <-ticks:
			case <-p.stop:
				return
			}
		}
	})
	return p
}

// Set records the step of a device. An empty step removes the device.
func (p *Progress) Set(label, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps[label] = step
	if step == "" {
		delete(p.steps, label)
	}
}

func (p *Progress) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.steps) == 0 {
		return "reading the devices"
	}
	first := slices.Min(slices.Collect(maps.Keys(p.steps)))
	others := ""
	if len(p.steps) > 1 {
		others = fmt.Sprintf(" (and %d more)", len(p.steps)-1)
	}
	return printable.Text(first + others + ": " + p.steps[first])
}

// Stop clears the line.
func (p *Progress) Stop() {
	close(p.stop)
	p.drawing.Wait()
}
