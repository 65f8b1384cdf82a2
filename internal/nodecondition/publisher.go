package nodecondition

import (
	"cmp"
	"context"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

const (
	// heartbeatInterval is the time between writes while nothing changes.
	heartbeatInterval = time.Minute
	// pollInterval is how often the devices are judged without a change of verdict, because readings become stale with no notice.
	pollInterval = 30 * time.Second
	// startGrace is how long the first verdict may take before the condition says that the collector is starting.
	startGrace = 5 * time.Second
	// stopTimeout is how long a shutdown waits for the last write.
	stopTimeout = time.Second
	// After a failure, the delay doubles up to maxRetryDelay.
	firstRetryDelay, maxRetryDelay = time.Second, 30 * time.Second

	problemSubject = "node condition"
)

// Publisher keeps the node's condition up to date, on a goroutine of its own. A nil publisher does nothing.
type Publisher struct {
	problems *problem.List
	server   interface {
		patch(context.Context, ...condition) (condition, error)
		close()
	}
	changed chan struct{}

	// current is the condition that the node should have. It is nil until the node has been read.
	current *condition
}

// New returns a publisher that has not started, or nil if config is nil. It judges the devices at each
// [Publisher.Notify].
func New(config *Config, hostName string, problems *problem.List) *Publisher {
	if config == nil {
		return nil
	}
	// The kubelet also names its node after the host, in lower case.
	server := &apiServer{node: cmp.Or(config.NodeName, strings.ToLower(hostName)), credentials: config.ServiceAccountPath}
	return &Publisher{problems: problems, server: server, changed: make(chan struct{}, 1)}
}

// Notify reports that a verdict has changed. It does not block.
func (p *Publisher) Notify() {
	if p == nil {
		return
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Start follows the devices until stop is called, which publishes that the collector has stopped.
func (p *Publisher) Start(devices func() client.Devices) (stop func(context.Context) error) {
	if p == nil {
		return func(context.Context) error { return nil }
	}
	requests, cancel := context.WithCancel(context.Background())
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer p.server.close()
		p.follow(requests, stopping, devices)
		p.publish(requests, stopped)
	}()
	return func(context.Context) error {
		// A write in progress may finish first. If it were cancelled, the server could still apply it after the last one.
		defer cancel()
		close(stopping)
		select {
		case <-done:
		case <-time.After(stopTimeout):
		}
		return nil
	}
}

func (p *Publisher) follow(ctx context.Context, stopping <-chan struct{}, devices func() client.Devices) {
	polls, due := time.NewTicker(pollInterval), time.NewTimer(startGrace)
	var verdicts judge
	last, retryDelay := starting, firstRetryDelay
	for {
		var isDue, notified bool
		select {
		case <-stopping:
			return
		case <-due.C:
			isDue = true
		case <-p.changed:
			notified = true
		case <-polls.C:
		}
		host := devices()
		next := verdicts.condition(&host)
		// A message can hold a reading, such as a temperature. A new value alone waits for the heartbeat.
		changed := next.Status != last.Status || next.Reason != last.Reason || (notified && next.Message != last.Message)
		if !changed && !isDue {
			continue
		}
		last = next
		if p.publish(ctx, next) {
			retryDelay = firstRetryDelay
			due.Reset(heartbeatInterval)
		} else {
			// The random part keeps a cluster's nodes from all returning at once.
			due.Reset(wait.Jitter(retryDelay, 0.3))
			retryDelay = min(2*retryDelay, maxRetryDelay)
		}
	}
}

// publish reports whether the condition was written.
func (p *Publisher) publish(ctx context.Context, next condition) bool {
	if err := p.write(ctx, next); err != nil {
		p.problems.Set(client.ProblemKubernetes, problemSubject, printable.Text("cannot write "+conditionType+": "+err.Error()))
		return false
	}
	p.problems.Clear(client.ProblemKubernetes, problemSubject)
	return true
}

func (p *Publisher) write(ctx context.Context, next condition) error {
	if p.current == nil {
		// An earlier collector's condition has the time of the last transition.
		existing, err := p.server.patch(ctx)
		if err != nil {
			return err
		}
		p.current = &existing
	}
	*p.current = next.after(*p.current)
	p.current.LastHeartbeatTime = metav1.Now()
	_, err := p.server.patch(ctx, *p.current)
	return err
}
