package run

import (
	"fmt"
	"io"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
)

// messages prints the tool's own lines. It never blocks the caller: lines are dropped if the reader is far behind.
type messages struct {
	// An empty string in lines ends the writer.
	lines chan string
	done  chan struct{}
}

func newMessages(to io.Writer) *messages {
	m := &messages{lines: make(chan string, 1024), done: make(chan struct{})}
	go func() {
		defer close(m.done)
		for line := <-m.lines; line != ""; line = <-m.lines {
			_, _ = io.WriteString(to, line) // There is nowhere to report an error.
		}
	}()
	return m
}

func (m *messages) printf(format string, args ...any) {
	select {
	case m.lines <- progress.RunMessage(time.Now(), printable.Text(fmt.Sprintf(format, args...))):
	default:
	}
}

// close returns when all earlier lines have been written.
func (m *messages) close() {
	m.lines <- ""
	<-m.done
}
