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
	soakRejection = "rejected by the soak test"
	// unreadVerdict is the verdict of every GPU when a new probe is two intervals late, which happens on a busy machine.
	unreadVerdict = "unknown not_read"
)

// eventChecker is the soak's OTLP consumer. It compares the received events with the expected events, and discards both when they
// match, so that its memory does not grow.
type eventChecker struct {
	tb        testing.TB
	rejecting atomic.Bool
	// rejectedBatches counts the rejected batches of events.
	rejectedBatches atomic.Int64
	// metrics records the metrics. While it is nil, they are dropped.
	metrics atomic.Pointer[telemetrytest.Recorder]

	mu        sync.Mutex
	want, got eventSet
	// allowUnread is true during a probe fault, which may leave healthy GPUs unread.
	allowUnread bool
	// uids has the uids of the latest events, indexed by sequence number, to recognize duplicates.
	uids                              [1024]string
	sequence, repeats, errors, unread int
}

type eventSet struct {
	// sequences holds the events of each device and target, in order.
	sequences map[string][]string
	// errors counts the errors of each device and code, regardless of how they were grouped into events.
	errors map[string]int
}

func newEventSet() eventSet { return eventSet{map[string][]string{}, map[string]int{}} }

func newEventChecker(tb testing.TB) *eventChecker {
	return &eventChecker{tb: tb, want: newEventSet(), got: newEventSet()}
}

// joinWords joins the non-empty parts with spaces.
func joinWords(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func (c *eventChecker) expect(subject string, events ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.want.sequences[subject] = append(c.want.sequences[subject], events...)
}

func (c *eventChecker) expectErrors(id string, code, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.want.errors[joinWords(id, strconv.Itoa(code))] += count
}

func (c *eventChecker) tolerateUnread() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.allowUnread = true
}

func (*eventChecker) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *eventChecker) ConsumeMetrics(ctx context.Context, metrics pmetric.Metrics) (err error) {
	if recorder := c.metrics.Load(); recorder != nil {
		err = recorder.ConsumeMetrics(ctx, metrics)
	}
	if c.rejecting.Load() {
		return grpcstatus.Error(codes.Unavailable, soakRejection)
	}
	return err
}

func (c *eventChecker) ConsumeLogs(ctx context.Context, logs plog.Logs) error {
	if c.rejecting.Load() {
		c.rejectedBatches.Add(1)
		return grpcstatus.Error(codes.Unavailable, soakRejection)
	}
	batch := telemetrytest.NewRecorder(c.tb)
	err := batch.ConsumeLogs(ctx, logs)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range batch.Events("") {
		if c.isNew(&e) {
			c.record(&e)
		}
	}
	return err
}

// isNew returns false for a duplicate. A reload resends a batch if it did not wait for the response.
func (c *eventChecker) isNew(e *telemetrytest.Event) bool {
	sequence, _ := strconv.Atoi(e.Attributes["device_health.event.sequence"]) // No event has the number 0.
	uid := &c.uids[sequence%len(c.uids)]
	if sequence <= c.sequence {
		assert.Equal(c.tb, *uid, e.Attributes["log.record.uid"], "two events have the sequence number %d", sequence)
		c.repeats++
		return false
	}
	assert.Equal(c.tb, c.sequence+1, sequence, "the sequence has a gap before %q", e.Body)
	c.sequence = sequence
	*uid = e.Attributes["log.record.uid"]
	return true
}

func (c *eventChecker) record(e *telemetrytest.Event) {
	a := e.Attributes
	subject := cmp.Or(a["device_health.target.id"], a["hw.id"])
	var description string
	switch kind, ofTarget := strings.CutPrefix(e.Name, "watchdog."); {
	case a["user.id"] == strconv.Itoa(floodingUser):
		return
	case ofTarget:
		description = joinWords(kind, a["error.type"], a["hw.id"], a["device_health.restart.error"])
	case e.Name == "device.error":
		count, _ := strconv.Atoi(a["device_health.error.count"]) // An invalid count gives 0, and then the totals do not match.
		c.got.errors[joinWords(subject, a["device_health.error.code"])] += count
		c.errors += count
		return
	case e.Name != "device.state":
		description = e.Body
	case subject == "cpu" && slices.Contains([]string{"overheating", "none"}, a["device_health.reason"]):
		// The CPU is the test machine's, and can really overheat.
		return
	default:
		description = joinWords(a["hw.state"], a["device_health.reason"])
	}

	sequence := c.got.sequences[subject]
	if last := len(sequence) - 1; c.allowUnread && last >= 0 && sequence[last] == unreadVerdict {
		c.unread++
		sequence = sequence[:last]
		if description == "ok none" && (last == 0 || sequence[last-1] == description) {
			c.got.sequences[subject] = sequence
			return
		}
	}
	c.got.sequences[subject] = append(sequence, description)
}

// matchAndReset reports whether exactly the expected events have arrived, and if so clears both sets.
func (c *eventChecker) matchAndReset() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.got.sequences, func(_ string, sequence []string) bool { return len(sequence) == 0 })
	if !maps.EqualFunc(c.want.sequences, c.got.sequences, slices.Equal) || !maps.Equal(c.want.errors, c.got.errors) {
		return false
	}
	c.want = newEventSet()
	c.got = newEventSet()
	c.allowUnread = false
	return true
}

// describe lists the expected and the received events.
func (c *eventChecker) describe() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("expected: %q %v\nreceived: %q %v", c.want.sequences, c.want.errors, c.got.sequences, c.got.errors)
}

func (c *eventChecker) summary() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return fmt.Sprintf("%d, counting %d errors; %d batches rejected, %d duplicate events, %d times a GPU was unread while its probe was replaced",
		c.sequence, c.errors, c.rejectedBatches.Load(), c.repeats, c.unread)
}
