package kernellog

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var bootTime = time.Date(1999, time.June, 1, 0, 0, 0, 0, time.UTC)

// kernelRecord formats a record whose timestamp is its sequence number in milliseconds.
func kernelRecord(sequence int, text string) string {
	return fmt.Sprintf("4,%d,%d,-;%s\n", sequence, sequence*1000, text)
}

func xid(code int) string {
	return fmt.Sprintf("NVRM: Xid (PCI:0000:1a:00): %d, pid=700, name=train, Ch 00000004", code)
}

// reply is the result of one read of a fakeDevice.
type reply struct {
	data string
	err  error
}

type fakeDevice struct {
	replies  chan reply
	closed   chan struct{}
	deadline time.Time
}

func (d *fakeDevice) SetReadDeadline(deadline time.Time) error {
	d.deadline = deadline
	return nil
}

func (d *fakeDevice) Close() error {
	close(d.closed)
	return nil
}

func (d *fakeDevice) Read(buffer []byte) (int, error) {
	var expired <-chan time.Time
	if !d.deadline.IsZero() {
		expired = time.After(time.Until(d.deadline))
	}
	select {
	case r := <-d.replies:
		return copy(buffer, r.data), r.err
	case <-expired:
		return 0, os.ErrDeadlineExceeded
	case <-d.closed:
		return 0, os.ErrClosed
	}
}

// readerFixture runs a Reader on a fakeDevice, inside a synctest bubble.
type readerFixture struct {
	*Reader
	device   *fakeDevice
	messages chan Message
	ended    chan error
	cancel   context.CancelFunc
}

func newReaderFixture(t *testing.T, b backlog) *readerFixture {
	device := &fakeDevice{replies: make(chan reply), closed: make(chan struct{})}
	ctx, cancel := context.WithCancel(t.Context())
	r := &readerFixture{newReader(device, b, bootTime), device, make(chan Message, 1000), make(chan error, 1), cancel}
	go func() { r.ended <- r.Run(ctx, func(m Message) { r.messages <- m }) }()
	return r
}

func (r *readerFixture) send(data string) { r.device.replies <- reply{data: data} }

func (r *readerFixture) failRead(err error) {
	r.device.replies <- reply{err: &os.PathError{Op: "read", Path: "kmsg", Err: err}}
}

// handled returns the messages since the last call, without letting time pass.
func (r *readerFixture) handled() []Message {
	synctest.Wait()
	var messages []Message
	for len(r.messages) > 0 {
		m := <-r.messages
		m.uptime = 0
		m.Line = ""
		messages = append(messages, m)
	}
	return messages
}

// messagesFrom returns the messages that the lines produce, with Time and Sequence cleared.
func messagesFrom(t *testing.T, texts ...string) (messages []Message) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newReaderFixture(t, backlog{})
		for i, text := range texts {
			r.send(kernelRecord(i, text))
		}
		time.Sleep(detailTimeout + addressTimeout)
		messages = r.handled()
		require.Empty(t, r.ended)
	})
	for i := range messages {
		messages[i].Time = time.Time{}
		messages[i].Sequence = 0
	}
	return messages
}

// summarize formats the messages as "code address pid name flags; ...".
func summarize(messages []Message) string {
	var all []string
	for _, m := range messages {
		words := []string{cmp.Or(m.Code, "started")}
		add := func(wanted bool, word string) {
			if wanted {
				words = append(words, word)
			}
		}
		add(m.PCIAddress != "", m.PCIAddress)
		add(m.PID != 0, fmt.Sprint(m.PID))
		add(m.ProcessName != "", m.ProcessName)
		add(m.Count != 1, fmt.Sprint("x", m.Count))
		add(m.Fatal, "fatal")
		add(m.Injected, "injected")
		add(m.Recovered, "recovered")
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, "; ")
}

func codes(messages []Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Code)
	}
	return all
}
