package runner_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const second = time.Second

// fakeBackend has a slot for each card. A read makes three calls, and cannot be cancelled.
type fakeBackend struct {
	mu    sync.Mutex
	cards []*fakeCard
	// err is returned by Read, after listTime.
	err      error
	listTime time.Duration
	lists    int
	releases int
}

type fakeCard struct {
	backend.Slot
	id       string
	callTime time.Duration
	// hang blocks each call until it is closed.
	hang  chan struct{}
	reads int
}

func newFakeBackend(ids ...string) *fakeBackend {
	b := &fakeBackend{}
	for _, id := range ids {
		b.plug(id)
	}
	return b
}

func (b *fakeBackend) change(apply func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	apply()
}

func (b *fakeBackend) plug(id string) {
	c := &fakeCard{id: id}
	c.Name = "slot of " + id
	c.Read = func(_ context.Context, progress backend.Progress) (backend.Reading, error) {
		var snapshot fakeCard
		b.change(func() {
			c.reads++
			snapshot = *c
		})
		for call := range 3 {
			if snapshot.hang != nil {
				<-snapshot.hang
			}
			time.Sleep(snapshot.callTime)
			if call == 0 {
				progress.Identified(device.Identity{ID: id, PCIAddress: id, Name: "card", Index: -1}, false)
			}
			progress.Answered()
		}
		return backend.Reading{Device: health.Observation{Time: time.Now()}}, nil
	}
	b.change(func() { b.cards = append(b.cards, c) })
}

// hangFirstCard blocks its reads until the returned function is called.
func (b *fakeBackend) hangFirstCard(t *testing.T) (release func()) {
	blocked := make(chan struct{})
	b.change(func() { b.cards[0].hang = blocked })
	release = sync.OnceFunc(func() { close(blocked) })
	t.Cleanup(release)
	return release
}

func (b *fakeBackend) Read(context.Context, backend.Progress) (backend.Result, error) {
	result := backend.Result{IfNoDevices: health.Outage{Reason: device.ReasonDriverAbsent, Detail: "no cards"}}
	var err error
	var listTime time.Duration
	b.change(func() {
		b.lists++
		err = b.err
		listTime = b.listTime
		for _, c := range b.cards {
			result.Slots = append(result.Slots, &c.Slot)
		}
	})
	time.Sleep(listTime)
	return result, err
}

func (*fakeBackend) ExplainMissing(*device.Identity) health.Outage {
	return health.Outage{Reason: device.ReasonVanished}
}

func (b *fakeBackend) Release() error {
	b.change(func() { b.releases++ })
	return nil
}

func run(t *testing.T, b *fakeBackend, changes ...func(*runner.Settings)) *backendtest.Recorder {
	settings := backendtest.Settings()
	for _, change := range changes {
		change(&settings)
	}
	r := backendtest.Run(t, settings, &backend.Description{Name: device.BackendDRM}, b)
	r.SleepUntil(second)
	return r
}

func TestHungDeviceIsSilentOnTimeAndDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a", "b")
		r := run(t, b)
		release := b.hangFirstCard(t)
		r.SleepUntil(65 * second)
		assert.Equal(t, 3, b.cards[0].reads, "it has one read at a time")
		assert.WithinDuration(t, time.Now(), r.Latest("a").Time, 5*second, "it is reported at each collection")
		assert.WithinDuration(t, time.Now(), r.Latest("b").Time, 5*second)
		release()
		r.SleepUntil(75 * second)
		assert.Equal(t, []string{"0s ok", "15s unresponsive", "40s silent", "1m10s ok"}, r.Changes("a"))
		assert.Equal(t, []string{"0s ok"}, r.Changes("b"))
	})
}

func TestDeviceThatAnswersSlowlyIsNotUnresponsive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b)
		b.change(func() { b.cards[0].callTime = 4 * second })
		r.SleepUntil(43 * second)
		assert.Equal(t, []string{"0s ok"}, r.Changes("a"))
		assert.WithinDuration(t, time.Now().Add(-second), r.Latest("a").Time, 0, "a late read is reported when it ends")
	})
}

func TestDeviceThatHangsBeforeItIsIdentifiedTakesTheBackendDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a", "b")
		release := b.hangFirstCard(t)
		r := run(t, b)
		assert.False(t, r.LastReport().Complete)
		r.SleepUntil(6 * second)
		assert.Equal(t, runner.Down, r.LastReport().Presence)
		assert.Contains(t, r.LastReport().Problem.Detail, "slot of a cannot be identified")
		assert.Equal(t, []string{"b"}, r.IDs())
		release()
		r.SleepUntil(11 * second)
		assert.Equal(t, runner.Up, r.LastReport().Presence)
		assert.Equal(t, []string{"10s ok"}, r.Changes("a"))
	})
}

func TestBlockedBackendIsDownUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b)
		b.change(func() { b.listTime = 44 * second })
		r.SleepUntil(50 * second)
		assert.Equal(t, "a read has not ended in 25s", r.LastReport().Problem.Detail)
		b.change(func() { b.listTime = 0 })
		r.SleepUntil(55 * second)
		assert.Equal(t, []string{"0s ok", "36s not_read", "54s ok"}, r.Changes("a"))
	})
}

func TestFailingBackendIsRetriedWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b)
		b.change(func() { b.err = backend.Fail(device.ReasonAccessLost, "no access") })
		r.SleepUntil(time.Hour + second)
		assert.InDelta(t, 70, b.lists, 10, "about one attempt a minute, not one for each of 360 collections")
		assert.WithinDuration(t, time.Now(), r.Latest("a").Time, second, "the outage is reported at each collection")
		b.change(func() { b.err = nil })
		r.SleepUntil(time.Hour + 61*second)
		assert.Equal(t, runner.Up, r.LastReport().Presence)
	})
}

func TestBackendWithNoDevicesIsDownOnlyIfItIsNamed(t *testing.T) {
	for named, want := range map[bool]runner.Presence{true: runner.Down, false: runner.Absent} {
		synctest.Test(t, func(t *testing.T) {
			b := newFakeBackend()
			r := run(t, b, func(s *runner.Settings) { s.Named = named })
			assert.Equal(t, want, r.LastReport().Presence)
			assert.True(t, r.LastReport().Complete)
			b.plug("a")
			r.SleepUntil(11 * second)
			assert.Equal(t, runner.Up, r.LastReport().Presence)
		})
	}
}

func TestMissingDeviceIsReportedUntilItIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a", "b", "c")
		r := run(t, b)
		// The first card leaves, and the last comes back in a new slot.
		b.change(func() { b.cards = b.cards[1:2] })
		b.plug("c")
		r.SleepUntil(21 * second)
		r.Forget("a")
		r.Forget("b")
		r.SleepUntil(31 * second)
		assert.Equal(t, []string{"0s ok", "10s vanished", "21s gone"}, r.Changes("a"))
		assert.Equal(t, []string{"0s ok"}, r.Changes("b"), "a device that is present cannot be forgotten")
		assert.Equal(t, []string{"0s ok"}, r.Changes("c"))
	})
}

func TestDeviceThatFailedBeforeTheStartIsReportedAlthoughItIsNotListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := func(id string, name device.Backend) device.Identity {
			return device.Identity{ID: id, PCIAddress: id, Backend: name}
		}
		r := run(t, newFakeBackend("a"), func(s *runner.Settings) {
			s.FailedBefore = []device.Identity{failed("a", device.BackendDRM), failed("b", device.BackendDRM), failed("c", device.BackendCUDA)}
		})
		assert.Equal(t, []string{"a", "b"}, r.IDs())
		assert.Equal(t, []string{"0s ok"}, r.Changes("a"))
		assert.Equal(t, []string{"0s vanished"}, r.Changes("b"))
	})
}

func TestExcludedDeviceIsNeitherReportedNorReadAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b, func(s *runner.Settings) {
			s.Filter = inventory.NewFilter(inventory.FilterConfig{Exclude: []inventory.Selector{"a"}})
		})
		r.SleepUntil(time.Minute)
		assert.Empty(t, r.IDs())
		assert.Equal(t, runner.Up, r.LastReport().Presence)
		assert.Equal(t, 1, b.cards[0].reads)
	})
}

func TestPauseLastsUntilEveryoneResumesOrItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r, ctx := run(t, b), t.Context()
		require.NoError(t, r.Pause(ctx, runner.Operator, time.Hour))
		assert.Equal(t, device.ReasonPaused, r.LastReport().Problem.Reason, "it is reported before Pause returns")
		assert.Equal(t, 1, b.releases)
		require.NoError(t, r.Pause(ctx, runner.Recovery, time.Hour))
		require.NoError(t, r.Resume(ctx, runner.Recovery))
		r.SleepUntil(25 * second)
		assert.Equal(t, 2, b.cards[0].reads)
		require.NoError(t, r.Resume(ctx, runner.Operator))
		r.SleepUntil(26 * second)
		require.NoError(t, r.Pause(ctx, runner.Operator, 7*second))
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"0s ok", "1s paused", "25s ok", "26s paused", "33s ok"}, r.Changes("a"))
	})
}

func TestPauseIsNotSilenceAndABlockedReadDelaysNeitherItNorShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b)
		b.hangFirstCard(t)
		r.SleepUntil(20 * second)
		require.NoError(t, r.Pause(t.Context(), runner.Operator, 100*second))
		r.SleepUntil(145 * second)
		assert.Equal(t, []string{"0s ok", "15s unresponsive", "20s paused", "2m0s unresponsive", "2m20s silent"}, r.Changes("a"))
		before := time.Now()
		r.Stop()
		assert.Zero(t, time.Since(before))
	})
}

func TestNothingIsReportedBeforeTheInitialDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b, func(s *runner.Settings) { s.InitialDelay = 3 * second })
		assert.Equal(t, 1, b.cards[0].reads, "the first read takes the first values of the counters")
		r.SleepUntil(4 * second)
		assert.Equal(t, []string{"3s ok"}, r.Changes("a"))
	})
}

func TestSilenceIsMeasuredWhenCollectionsAreMoreFrequentThanTheClocksSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		r := run(t, b, func(s *runner.Settings) { s.Interval = 100 * time.Millisecond })
		b.hangFirstCard(t)
		r.SleepUntil(35 * second)
		assert.Equal(t, []string{"0s ok", "6s unresponsive", "31s silent"}, r.Changes("a"))
	})
}

func TestDeviceThatIsIdentifiedLateAndThenHangsIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newFakeBackend("a")
		b.cards[0].Read = func(_ context.Context, progress backend.Progress) (backend.Reading, error) {
			time.Sleep(6 * second)
			progress.Identified(device.Identity{ID: "a"}, false)
			<-t.Context().Done()
			return backend.Reading{}, nil
		}
		r := run(t, b)
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"11s unresponsive", "36s silent"}, r.Changes("a"))
	})
}
