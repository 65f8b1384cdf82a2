package event

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func userEvent(user string) *Event {
	return &Event{Watchdog: &watchdog.Event{Scope: user, Target: "job"}}
}

func configuredEvent(target string) *Event { return &Event{Watchdog: &watchdog.Event{Target: target}} }

func (b *backlog) addMany(count int, create func(string) *Event, source string) {
	for range count {
		b.add(create(source), time.Time{})
	}
}

func (b *backlog) deliverAll() (delivered []*Event) {
	for batch := b.offer(BatchSize); len(batch) > 0; batch = b.offer(BatchSize) {
		delivered = append(delivered, batch...)
		b.removeAccepted(len(batch))
	}
	return delivered
}

func countByUser(events []*Event) map[string]int {
	counts := map[string]int{}
	for _, e := range events {
		counts[e.Watchdog.Scope]++
	}
	return counts
}

func TestFloodsNeitherDisplaceNorDelayOtherSources(t *testing.T) {
	b := newBacklog()
	flood := func() {
		b.addMany(sourceCapacity+100, userEvent, "1000")
		b.addMany(sourceCapacity+100, configuredEvent, "noisy")
	}
	flood()
	others := []*Event{xidEvent("48"), {State: &device.StateChange{}}, configuredEvent("trainer")}
	for _, e := range others {
		b.add(e, time.Time{})
	}
	flood()
	assert.Subset(t, b.offer(BatchSize), others, "they must be in the first batch")
}

func TestOneUsersFloodDoesNotDisplaceOrDelayAnother(t *testing.T) {
	b := newBacklog()
	b.addMany(9000, userEvent, "1001")
	b.addMany(3*sourceCapacity, userEvent, "1000")
	b.addMany(1, userEvent, "1002")
	assert.Equal(t, 1, countByUser(b.offer(BatchSize))["1002"])

	delivered := b.deliverAll()
	assert.Equal(t, map[string]int{"1000": sourceCapacity, "1001": 9000, "1002": 1}, countByUser(delivered))
	assert.EqualValues(t, 2*sourceCapacity, b.dropped)
	lastOrder := map[string]uint64{}
	for i, e := range delivered {
		require.Equal(t, b.dropped+uint64(i)+1, e.Sequence, "the gap must be the number of dropped events")
		require.Greater(t, e.Order, lastOrder[e.Watchdog.Scope])
		lastOrder[e.Watchdog.Scope] = e.Order
	}
	assert.Empty(t, b.byUID)
	assert.Empty(t, b.changed, "events that were never stored must leave nothing behind")
}

func TestManyUsersFloodsAreBoundedAndSpareAQuietUser(t *testing.T) {
	b := newBacklog()
	b.addMany(500, userEvent, "quiet")
	for user := range 5 {
		b.addMany(sourceCapacity, userEvent, strconv.Itoa(user))
	}
	delivered := b.deliverAll()
	assert.Len(t, delivered, 2*sourceCapacity)
	assert.Equal(t, 500, countByUser(delivered)["quiet"])
}

func TestLongEventsUseMoreOfTheShare(t *testing.T) {
	b := newBacklog()
	b.addMany(sourceCapacity, func(user string) *Event {
		e := userEvent(user)
		e.Watchdog.Detail = strings.Repeat("x", 4*textPerSize)
		return e
	}, "1000")
	assert.Len(t, b.deliverAll(), sourceCapacity/5)
}

func TestEventsThatFitInOneBatchKeepTheirOrder(t *testing.T) {
	b := newBacklog()
	events := []*Event{userEvent("1000"), userEvent("1000"), configuredEvent("trainer"), userEvent("1001"), xidEvent("48")}
	for _, e := range events {
		b.add(e, time.Time{})
	}
	assert.Equal(t, events, b.deliverAll())
}

func TestFullSourceDropsErrorsFirstAndPermanentFailuresLast(t *testing.T) {
	b := newBacklog()
	offered, permanent, verdict := xidEvent("13"), watchdogEvent(watchdog.EventPermanentFailure), &Event{State: &device.StateChange{}}
	b.add(offered, time.Time{})
	b.offer(1)
	for _, e := range []*Event{permanent, verdict, xidEvent("45"), xidEvent("45")} {
		b.add(e, time.Time{})
	}
	b.addMany(sourceCapacity-1, func(string) *Event { return &Event{Anomaly: &device.Anomaly{}} }, "")
	assert.EqualValues(t, 2, b.dropped, "a dropped event must count all the errors that were merged into it")
	b.addMany(sourceCapacity, configuredEvent, "")
	assert.EqualValues(t, 3, b.dropped)
	delivered := b.deliverAll()
	for _, kept := range []*Event{offered, permanent, verdict} {
		assert.True(t, slices.Contains(delivered, kept))
	}
}
