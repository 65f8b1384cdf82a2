package watchdog

import (
	"context"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestRegisterErrors(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(t *testing.T, f *fixture) {
		_, err := f.watchdog.Register(Config{})
		require.EqualError(t, err, "a target needs an id")
		_, err = f.watchdog.Register(Config{ID: "job"})
		require.ErrorIs(t, err, ErrDuplicate)
		_, err = f.watchdog.Register(Config{ID: "other", Policy: Policy{StallTimeout: -time.Second}})
		require.EqualError(t, err, `target "other": policy's StallTimeout is out of range: -1s`)

		f.watchdog.Close()
		f.watchdog.Close()
		_, err = f.watchdog.Register(Config{ID: "late"})
		require.ErrorIs(t, err, ErrClosed)
	})
}

func TestUnregisteredTargetSendsNoEventsAndFreesItsID(t *testing.T) {
	withFixture(t, fixtureOptions{hasStatus: true, hasRestart: true}, func(t *testing.T, f *fixture) {
		f.Unregister()
		f.Fail(Fault{})
		f.advanceTime(time.Hour)
		f.expect()

		again, err := f.watchdog.Register(Config{ID: "job"})
		require.NoError(t, err)
		f.Unregister()
		found, _ := f.watchdog.Target("", "job")
		assert.Same(t, again, found)
	})
}

func TestBadCallbacksAffectOnlyTheirOwnTarget(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(t *testing.T, f *fixture) {
		release := make(chan struct{})
		defer close(release)
		f.watchdog.Subscribe(func(Event) { <-release })
		f.watchdog.Subscribe(func(Event) { panic("subscriber") })

		register := func(config Config) *Target {
			target, err := f.watchdog.Register(config)
			require.NoError(t, err)
			return target
		}
		panics := register(Config{ID: "panics", Status: func(context.Context) (Status, error) { panic("status") }})
		blocks := register(Config{
			ID:      "blocks",
			Status:  func(context.Context) (Status, error) { <-release; return Status{}, nil },
			Restart: func(context.Context, *Attempt) error { <-release; return nil },
		})

		f.everySecond(20, f.reportProgress)
		f.advanceTime(time.Minute)
		f.expect("10.05s fault heartbeat_failure", "30s fault heartbeat_failure")
		assert.Equal(t, []string{"blocks", "job"}, []string{f.events[0].Target, f.events[1].Target})
		assert.Equal(t, StateUnknown, panics.Stats().State)
		assert.Equal(t, StateRestarting, blocks.Stats().State)

		before := time.Now()
		f.watchdog.Close()
		assert.Equal(t, closeTimeout, time.Since(before))
	})
}

func TestCanceledSubscriberGetsNoMoreEvents(t *testing.T) {
	withFixture(t, fixtureOptions{}, func(t *testing.T, f *fixture) {
		var received []EventKind
		cancel := f.watchdog.Subscribe(func(event Event) { received = append(received, event.Kind) })
		f.Fail(Fault{})
		f.advanceTime(time.Second)
		cancel()
		f.reportProgress()
		f.expect("0s fault crash", "1s recovery crash")
		assert.Equal(t, []EventKind{EventFault}, received)
	})
}

func TestActivityDoesNotAllocate(t *testing.T) {
	watchdog := New()
	defer watchdog.Close()
	target, err := watchdog.Register(Config{ID: "job"})
	require.NoError(t, err)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { target.Activity(1) }))
}

func BenchmarkActivity(b *testing.B) {
	watchdog := New()
	defer watchdog.Close()
	target, err := watchdog.Register(Config{ID: "job"})
	require.NoError(b, err)
	b.ReportAllocs()
	for b.Loop() {
		target.Activity(1)
	}
}

// BenchmarkQuietTargets reports the share of a core that 100,000 targets take
// while nothing happens to them, with and without a status callback.
func BenchmarkQuietTargets(b *testing.B) {
	for name, status := range map[string]func(context.Context) (Status, error){
		"pushed": nil,
		"polled": func(context.Context) (Status, error) { return Status{Work: WorkNone}, nil },
	} {
		b.Run(name, func(b *testing.B) {
			watchdog := New()
			defer watchdog.Close()
			for i := range 100_000 {
				_, err := watchdog.Register(Config{ID: strconv.Itoa(i), Status: status, Policy: Policy{StallTimeout: time.Hour, HeartbeatTimeout: time.Hour}})
				require.NoError(b, err)
			}
			time.Sleep(time.Second)
			self := &process.Process{Pid: int32(os.Getpid())}
			before, err := self.Times()
			require.NoError(b, err)
			for b.Loop() {
				time.Sleep(10 * time.Second)
			}
			after, err := self.Times()
			require.NoError(b, err)
			b.ReportMetric(100*(after.User+after.System-before.User-before.System)/b.Elapsed().Seconds(), "%-of-a-core")
			b.ReportMetric(0, "ns/op")
		})
	}
}
