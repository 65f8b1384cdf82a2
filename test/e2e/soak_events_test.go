//go:build linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	refusal = "the soak's consumer refuses"
	// unread is the verdict on every GPU when a new probe is two intervals late, as it is on a busy machine.
	unread = "unknown not_read"
)

// ledger is the soak's consumer. It sets the events that come against those that are
// due, and forgets both once they match, so that it can run for ever.
type ledger struct {
	tb       testing.TB
	refusing atomic.Bool
	// refused counts the batches of events that were.
	refused atomic.Int64
	// metrics are dropped unless something is here to record them.
	metrics atomic.Pointer[telemetrytest.Recorder]

	mu        sync.Mutex
	want, got account
	// excused is true during a fault of the probe, which may leave sound GPUs unread.
	excused bool
	// uids are those of the last events, by their sequence numbers, to know a repeat by.
	uids                              [1024]string
	sequence, repeats, errors, unread int
}

type account struct {
	// stories holds the events of each device and target, in order.
	stories map[string][]string
	// errors counts the errors of each device and code, however they were folded.
	errors map[string]int
}

func newAccount() account { return account{map[string][]string{}, map[string]int{}} }

func newLedger(tb testing.TB) *ledger { return &ledger{tb: tb, want: newAccount(), got: newAccount()} }

// words joins those that are not empty.
func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func (l *ledger) expect(subject string, events ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.want.stories[subject] = append(l.want.stories[subject], events...)
}

func (l *ledger) expectErrors(id string, code, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.want.errors[words(id, strconv.Itoa(code))] += count
}

func (l *ledger) excuseUnread() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.excused = true
}

func (*ledger) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (l *ledger) ConsumeMetrics(ctx context.Context, metrics pmetric.Metrics) (err error) {
	if recorder := l.metrics.Load(); recorder != nil {
		err = recorder.ConsumeMetrics(ctx, metrics)
	}
	if l.refusing.Load() {
		return grpcstatus.Error(codes.Unavailable, refusal)
	}
	return err
}

func (l *ledger) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	if l.refusing.Load() {
		l.refused.Add(1)
		return grpcstatus.Error(codes.Unavailable, refusal)
	}
	batch := telemetrytest.NewRecorder(l.tb)
	err := batch.ConsumeLogs(ctx, logs)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range batch.Events("") {
		if l.isNew(&e) {
			l.enter(&e)
		}
	}
	return err
}

// isNew is false of a repeat, which a reload makes of a batch whose answer it did not wait for.
func (l *ledger) isNew(e *telemetrytest.Event) bool {
	sequence, _ := strconv.Atoi(e.Attributes["device_health.event.sequence"]) // No event has the number 0.
	uid := &l.uids[sequence%len(l.uids)]
	if sequence <= l.sequence {
		assert.Equal(l.tb, *uid, e.Attributes["log.record.uid"], "two events have the sequence number %d", sequence)
		l.repeats++
		return false
	}
	assert.Equal(l.tb, l.sequence+1, sequence, "the sequence has a gap before %q", e.Body)
	l.sequence, *uid = sequence, e.Attributes["log.record.uid"]
	return true
}

func (l *ledger) enter(e *telemetrytest.Event) {
	a := e.Attributes
	subject := cmp.Or(a["device_health.target.id"], a["hw.id"])
	var told string
	switch kind, ofTarget := strings.CutPrefix(e.Name, "watchdog."); {
	case ofTarget:
		told = words(kind, a["error.type"], a["hw.id"], a["device_health.restart.error"])
	case e.Name == "device.error":
		count, _ := strconv.Atoi(a["device_health.error.count"]) // With 0 the total falls short.
		l.got.errors[words(subject, a["device_health.error.code"])] += count
		l.errors += count
		return
	case e.Name != "device.state":
		told = e.Body
	case subject == "cpu" && slices.Contains([]string{"overheating", "none"}, a["device_health.reason"]):
		// The host is real, and may really be hot.
		return
	default:
		told = words(a["hw.state"], a["device_health.reason"])
	}

	story := l.got.stories[subject]
	if last := len(story) - 1; l.excused && last >= 0 && story[last] == unread {
		l.unread++
		if story = story[:last]; told == "ok none" && (last == 0 || story[last-1] == told) {
			l.got.stories[subject] = story
			return
		}
	}
	l.got.stories[subject] = append(story, told)
}

// balance reports whether exactly what was due has come, and if so starts afresh.
func (l *ledger) balance() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.got.stories, func(_ string, story []string) bool { return len(story) == 0 })
	if !maps.EqualFunc(l.want.stories, l.got.stories, slices.Equal) || !maps.Equal(l.want.errors, l.got.errors) {
		return false
	}
	l.want, l.got, l.excused = newAccount(), newAccount(), false
	return true
}

// open says what is due and what has come.
func (l *ledger) open() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("due:  %q %v\ncame: %q %v", l.want.stories, l.want.errors, l.got.stories, l.got.errors)
}

func (l *ledger) summary() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("%d, counting %d errors; %d batches refused, %d events repeated, %d times a GPU unread while its probe was replaced",
		l.sequence, l.errors, l.refused.Load(), l.repeats, l.unread)
}
