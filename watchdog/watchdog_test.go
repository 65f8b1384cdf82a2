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

func TestRegisterRefuses(t *testing.T) {
	withRig(t, rigOptions{}, func(t *testing.T, r *rig) {
		_, err := r.dog.Register(Config{})
		require.EqualError(t, err, "a target needs an id")
		_, err = r.dog.Register(Config{ID: "job"})
		require.ErrorIs(t, err, ErrDuplicate)
		_, err = r.dog.Register(Config{ID: "other", Policy: Policy{StallTimeout: -time.Second}})
		require.EqualError(t, err, `target "other": policy's StallTimeout is out of range: -1s`)

		r.dog.Close()
		r.dog.Close()
		_, err = r.dog.Register(Config{ID: "late"})
		require.ErrorIs(t, err, ErrClosed)
	})
}

func TestUnregisteredTargetIsSilentAndFreesItsID(t *testing.T) {
	withRig(t, rigOptions{polled: true, restarted: true}, func(t *testing.T, r *rig) {
		r.Unregister()
		r.Fail(Fault{})
		r.pass(time.Hour)
		r.expect()

		again, err := r.dog.Register(Config{ID: "job"})
		require.NoError(t, err)
		r.Unregister()
		found, _ := r.dog.Target("", "job")
		assert.Same(t, again, found)
	})
}

func TestBadCallbacksAffectOnlyTheirOwnTarget(t *testing.T) {
	withRig(t, rigOptions{}, func(t *testing.T, r *rig) {
		release := make(chan struct{})
		defer close(release)
		r.dog.Subscribe(func(Event) { <-release })
		r.dog.Subscribe(func(Event) { panic("subscriber") })

		register := func(config Config) *Target {
			target, err := r.dog.Register(config)
			require.NoError(t, err)
			return target
		}
		panics := register(Config{ID: "panics", Status: func(context.Context) (Status, error) { panic("status") }})
		blocks := register(Config{
			ID:      "blocks",
			Status:  func(context.Context) (Status, error) { <-release; return Status{}, nil },
			Restart: func(context.Context, *Attempt) error { <-release; return nil },
		})

		r.every(20, r.work)
		r.pass(time.Minute)
		r.expect("10.05s fault heartbeat_failure", "30s fault heartbeat_failure")
		assert.Equal(t, []string{"blocks", "job"}, []string{r.events[0].Target, r.events[1].Target})
		assert.Equal(t, StateUnknown, panics.Stats().State)
		assert.Equal(t, StateRestarting, blocks.Stats().State)

		before := time.Now()
		r.dog.Close()
		assert.Equal(t, closeGrace, time.Since(before))
	})
}

func TestCancelledSubscriberHearsNoMore(t *testing.T) {
	withRig(t, rigOptions{}, func(t *testing.T, r *rig) {
		var heard []EventKind
		cancel := r.dog.Subscribe(func(event Event) { heard = append(heard, event.Kind) })
		r.Fail(Fault{})
		r.pass(time.Second)
		cancel()
		r.work()
		r.expect("0s fault crash", "1s recovery crash")
		assert.Equal(t, []EventKind{EventFault}, heard)
	})
}

func TestActivityDoesNotAllocate(t *testing.T) {
	dog := New()
	defer dog.Close()
	target, err := dog.Register(Config{ID: "job"})
	require.NoError(t, err)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { target.Activity(1) }))
}

func BenchmarkActivity(b *testing.B) {
	dog := New()
	defer dog.Close()
	target, err := dog.Register(Config{ID: "job"})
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
		"fed":    nil,
		"polled": func(context.Context) (Status, error) { return Status{Work: WorkNone}, nil },
	} {
		b.Run(name, func(b *testing.B) {
			dog := New()
			defer dog.Close()
			for i := range 100_000 {
				_, err := dog.Register(Config{ID: strconv.Itoa(i), Status: status, Policy: Policy{StallTimeout: time.Hour, HeartbeatTimeout: time.Hour}})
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
