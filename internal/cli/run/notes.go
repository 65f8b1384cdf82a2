package run

import (
	"fmt"
	"io"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// notes writes our own lines among the command's, and never holds up who has one to write.
type notes struct {
	// lines ends with an empty one.
	lines chan string
	done  chan struct{}
}

func newNotes(to io.Writer) *notes {
	n := &notes{lines: make(chan string, 1024), done: make(chan struct{})}
	go func() {
		defer close(n.done)
		for line := <-n.lines; line != ""; line = <-n.lines {
			_, _ = io.WriteString(to, line) // There is nowhere else to say it.
		}
	}()
	return n
}

func (n *notes) add(format string, args ...any) {
	select {
	case n.lines <- fmt.Sprintf("devicehealth: %s %s\n", time.Now().Format(time.TimeOnly), printable.Text(fmt.Sprintf(format, args...))):
	default:
	}
}

// close returns once all that was added is written.
func (n *notes) close() {
	n.lines <- ""
	<-n.done
}
