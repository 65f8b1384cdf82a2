package devicetest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// hangingProbe sends a step every five seconds, and hangs after its steps.
type hangingProbe struct {
	probe.Probe[tester.Request, tester.Message]
	steps        int
	stoppedUntil time.Time
	killed       chan struct{}
}

func (*hangingProbe) Send(*tester.Request) {}
func (p *hangingProbe) Kill()              { close(p.killed) }
func (p *hangingProbe) Suspended() bool    { return time.Now().Before(p.stoppedUntil) }

func (p *hangingProbe) Receive() *tester.Message {
	if p.steps == 0 {
		<-p.killed
		return nil
	}
	p.steps--
	time.Sleep(5 * time.Second)
	return &tester.Message{Step: "checking arithmetic"}
}

func TestOnlyAHangAfterTheStartFailsADevice(t *testing.T) {
	for name, c := range map[string]struct {
		starting                 bool
		stopped, deadline, takes time.Duration
		outcome                  Outcome
		reason                   string
	}{
		"hang":     {deadline: time.Hour, takes: 30 * time.Second, outcome: Failed, reason: "the device or its driver hung for 10s"},
		"stopped":  {stopped: time.Minute + time.Millisecond, deadline: time.Hour, takes: 70 * time.Second, outcome: Failed, reason: "the device or its driver hung for 10s"},
		"starting": {starting: true, deadline: time.Hour, takes: 50 * time.Second, outcome: Unknown, reason: "the device or its driver hung for 30s"},
		"deadline": {deadline: 25 * time.Second, takes: 25 * time.Second, outcome: Unknown, reason: "the time limit was reached"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
				defer cancel()
				p := &testProbe{process: &hangingProbe{steps: 4, stoppedUntil: began.Add(c.stopped), killed: make(chan struct{})}, reportStep: func(string) {}}
				var err error
				if c.starting {
					_, err = p.list(ctx)
				} else {
					_, err = p.work(ctx, &tester.Request{})
				}
				var result Result
				result.end(err)
				assert.Equal(t, Result{Outcome: c.outcome, Reason: c.reason + " while checking arithmetic"}, result)
				assert.Equal(t, c.takes, time.Since(began))
			})
		})
	}
}
