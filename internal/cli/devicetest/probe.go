package devicetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// These limit one step of a probe, in seconds. Starting includes the driver's
// start and its compiler, which run on the host. Any later step takes milliseconds.
const startTimeout, stepTimeout = 30, 10

var errHung = errors.New("the device or its driver hung")

// testProbe is a child process that tests one device.
type testProbe struct {
	process    probe.Probe[tester.Request, tester.Message]
	reportStep func(string)
}

func startProbe(env []string, reportStep func(string)) (*testProbe, error) {
	if !reader.Linked {
		return nil, errors.New("this executable cannot load OpenCL: build it on Linux with CGO_ENABLED=1, or on macOS")
	}
	path, err := probe.Self()
	if err != nil {
		return nil, err
	}
	// Each device gets one probe, so one that is stuck need not keep the others from starting.
	process, err := probe.Start[tester.Request, tester.Message](probe.Command{Path: path, Name: tester.ProbeName, Env: env, Group: tester.ProbeName, MaxStuck: math.MaxInt})
	if err != nil {
		return nil, fmt.Errorf("the probe cannot be started: %w", err)
	}
	return &testProbe{process: process, reportStep: reportStep}, nil
}

func (p *testProbe) close() {
	p.process.Kill()
	p.process.Wait()
}

func (p *testProbe) list(ctx context.Context) ([]opencl.Target, error) {
	answer, err := p.call(ctx, &tester.Request{List: &opencl.Request}, startTimeout)
	if err != nil {
		return nil, err
	}
	return opencl.Targets(answer.Platforms), nil
}

// work is call for a device that has already run each kernel, so that a hang is the device's fault.
func (p *testProbe) work(ctx context.Context, request *tester.Request) (tester.Message, error) {
	answer, err := p.call(ctx, request, stepTimeout)
	if errors.Is(err, errHung) {
		err = deviceFault{err}
	}
	return answer, err
}

// call waits for the answer to a request. After an error, the probe cannot be used again.
func (p *testProbe) call(ctx context.Context, request *tester.Request, timeout int) (tester.Message, error) {
	defer p.reportStep("")
	p.process.Send(request)
	for step := "starting"; ; {
		message, err := p.receive(ctx, timeout)
		switch {
		case err != nil:
			p.process.Kill()
			return tester.Message{}, fmt.Errorf("%w while %s", err, step)
		case message == nil:
			return tester.Message{}, fmt.Errorf("the probe crashed while %s (%s)", step, p.process.Exit().Detail)
		case message.Step != "":
			step = message.Step
			p.reportStep(step)
		case message.Wrong:
			return tester.Message{}, deviceFault{errors.New(message.Failure)}
		case message.Failure != "":
			return tester.Message{}, fmt.Errorf("%s: %s", step, message.Failure)
		default:
			return *message, nil
		}
	}
}

// receive counts ticks and not the time, so that a test that was stopped, as by Ctrl-Z, does not blame the device.
func (p *testProbe) receive(ctx context.Context, timeout int) (*tester.Message, error) {
	received := make(chan *tester.Message, 1)
	go func() { received <- p.process.Receive() }()
	ticks := time.Tick(time.Second)
	for waited := 0; waited < timeout; {
		select {
		case message := <-received:
			return message, nil
		case <-ctx.Done():
			return nil, whyEnded(ctx)
		case <-ticks:
			if !p.process.Suspended() {
				waited++
			}
		}
	}
	return nil, fmt.Errorf("%w for %ds", errHung, timeout)
}

func whyEnded(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("the time limit was reached")
	}
	return errors.New("the test was interrupted")
}
