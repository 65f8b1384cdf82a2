package nodecondition

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

var (
	ok     = device.Fault{State: device.StateOK}
	hot    = device.Fault{State: device.StateDegraded, Reason: device.ReasonOverheating}
	paused = device.Fault{Reason: device.ReasonPaused}

	startingHost = client.Devices{Backends: []client.Backend{{Name: device.BackendCUDA, Starting: true}}}
)

func hostWith(fault device.Fault, message string) client.Devices {
	return client.Devices{
		Backends: []client.Backend{{Name: device.BackendCUDA, Present: true, Up: true}},
		Devices:  []device.Snapshot{{Identity: device.Identity{ID: "GPU-a", Kind: device.KindGPU}, Fault: fault, Message: message}},
	}
}

// fixture is a collector's devices and an API server.
type fixture struct {
	publisher *Publisher
	problems  *problem.List

	mu       sync.Mutex
	host     client.Devices
	stored   condition
	requests int
	// fail replaces the API server's answer, unless it is nil.
	fail func(context.Context) error
}

func (f *fixture) patch(ctx context.Context, conditions ...condition) (condition, error) {
	f.mu.Lock()
	f.requests++
	fail := f.fail
	if fail == nil && len(conditions) > 0 {
		f.stored = conditions[0]
	}
	stored := f.stored
	f.mu.Unlock()
	if fail != nil {
		return condition{}, fail(ctx)
	}
	return stored, nil
}

func (f *fixture) close() {}

// change makes a change, and waits for the publisher without letting time pass.
func (f *fixture) change(change func()) {
	f.mu.Lock()
	change()
	f.mu.Unlock()
	synctest.Wait()
}

func (f *fixture) report(host client.Devices) {
	f.change(func() {
		f.host = host
		f.publisher.Notify()
	})
}

func (f *fixture) start(t *testing.T) (stop func()) {
	f.host = startingHost
	f.problems = problem.NewList(zap.NewNop())
	f.publisher = New(&Config{}, "node", f.problems)
	f.publisher.server = f
	end := f.publisher.Start(func() client.Devices {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.host
	})
	return func() {
		require.NoError(t, end(t.Context()))
		synctest.Wait()
	}
}

// after returns the node's status and reason, and the number of requests, when time has passed.
func (f *fixture) after(d time.Duration) (summary string, requests int) {
	time.Sleep(d)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return fmt.Sprint(f.stored.Status, " ", f.stored.Reason), f.requests
}

func (f *fixture) expect(t *testing.T, want string, transition time.Time) {
	t.Helper()
	summary, _ := f.after(0)
	assert.Equal(t, want, summary)
	assert.WithinDuration(t, transition, f.stored.LastTransitionTime.Time, 0)
}

func TestConditionFollowsVerdictsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		stop := f.start(t)
		f.after(startGrace)
		f.expect(t, "Unknown CollectorStarting", time.Now())
		for _, step := range []struct {
			fault device.Fault
			want  string
		}{{ok, "True DevicesFit"}, {hot, "False Overheating"}, {paused, "Unknown Paused"}, {ok, "True DevicesFit"}} {
			f.after(time.Second)
			f.report(hostWith(step.fault, ""))
			f.expect(t, step.want, time.Now())
		}
		f.after(time.Second)
		stop()
		f.expect(t, "Unknown CollectorStopped", time.Now())
	})
}

func TestNewReadingInTheMessageWaitsForTheHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		defer f.start(t)()
		began := time.Now()
		f.report(hostWith(hot, ""))
		_, before := f.after(0)
		for second := range 600 {
			f.change(func() { f.host = hostWith(hot, fmt.Sprint("reading ", second)) })
			f.after(time.Second)
		}
		_, requests := f.after(0)
		assert.Equal(t, 10, requests-before)
		assert.WithinDuration(t, time.Now(), f.stored.LastHeartbeatTime.Time, 0)

		f.report(hostWith(hot, "another verdict"))
		assert.Equal(t, "GPU 0 another verdict", f.stored.Message)
		f.expect(t, "False Overheating", began)
	})
}

func TestStaleReadingsAreUnknownWithoutNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		defer f.start(t)()
		f.report(hostWith(ok, ""))
		f.change(func() { f.host.Time = time.Now() })
		f.after(pollInterval)
		f.expect(t, "Unknown NoVerdict", time.Now())
	})
}

func TestRestartKeepsAFaultAndItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		began := time.Now()
		for range 2 {
			stop := f.start(t)
			f.report(hostWith(hot, ""))
			f.after(time.Hour)
			stop()
			stop = f.start(t)
			f.after(time.Hour)
			stop()
			f.expect(t, "False Overheating", began)
		}
	})
}

func TestQuickStartAfterAKillIsNoTransition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		earlier := time.Now().Add(-time.Hour)
		f := &fixture{stored: condition{Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(earlier)}}
		defer f.start(t)()
		f.report(startingHost)
		f.after(startGrace / 2)
		f.report(hostWith(ok, ""))
		f.expect(t, "True DevicesFit", earlier)
	})
}

func TestOutageIsOneProblemAndKeepsTheTimeOfAFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{}
		defer f.start(t)()
		f.report(hostWith(ok, ""))
		f.change(func() { f.fail = func(context.Context) error { return errors.New("refused") } })
		f.after(time.Second)
		failed := time.Now()
		f.report(hostWith(hot, ""))
		_, requests := f.after(time.Hour)
		assert.Less(t, requests, 130)
		assert.Equal(t, []client.Problem{{Kind: client.ProblemKubernetes, Subject: "node condition", Detail: "cannot write DevicesHealthy: refused"}}, f.problems.Current())

		f.change(func() { f.fail = nil })
		f.after(40 * time.Second)
		f.expect(t, "False Overheating", failed)
		assert.Empty(t, f.problems.Current())
	})
}

func TestHungServerDelaysOnlyTheShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{fail: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		}}
		began := time.Now()
		stop := f.start(t)
		for range 3 {
			f.report(hostWith(hot, ""))
		}
		stop()
		assert.Equal(t, stopTimeout, time.Since(began))
	})
}
