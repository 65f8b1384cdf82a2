package cuda

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// The shared probe and each GPU's own probe are counted apart, so that a GPU
// which traps every probe in the driver cannot keep the others from being read.
const (
	sharedGroup    = wire.ProbeName
	maxStuckShared = 8
	maxStuckOwn    = 1
)

type nvmlProbe = probe.Probe[wire.Request, wire.Message]

func startProbe(group string, maxStuck int) (nvmlProbe, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("NVIDIA GPUs can be read on Linux only")
	}
	path, err := probe.Executable("NVML", reader.Linked)
	if err != nil {
		return nil, err
	}
	p, err := probe.Start[wire.Request, wire.Message](probe.Command{Path: path, Name: wire.ProbeName, Group: group, MaxStuck: maxStuck})
	if err != nil {
		return nil, fmt.Errorf("the probe cannot be started: %w", err)
	}
	return p, nil
}

// connect starts a probe, waits until it has initialized NVML, and returns how many GPUs the driver lists.
func (b *Backend) connect(ctx context.Context, progress backend.Progress, group string, maxStuck int) (nvmlProbe, int, *backend.Failure) {
	progress.Allow(b.config.InitTimeout)
	p, err := b.startProbe(group, maxStuck)
	if err != nil {
		return nil, 0, backend.NotRead(err)
	}
	message, failure := receive(ctx, p)
	switch {
	case failure != nil && failure.OwnLimit:
	case failure != nil:
		failure.Detail += " while initializing"
	case message.Hello == nil || message.Hello.Version != wire.Version():
		failure = backend.Fail(device.ReasonNotRead, "the devicehealth executable and this collector have different versions: install them together")
	case message.Hello.Failure.Reason != device.ReasonNone:
		failure = backend.Fail(message.Hello.Failure.Reason, message.Hello.Failure.Detail)
	default:
		return p, message.Hello.GPUs, nil
	}
	p.Kill()
	return nil, 0, failure
}

// receive waits for a probe's next message. If the context ends first, it kills the probe.
func receive(ctx context.Context, p nvmlProbe) (*wire.Message, *backend.Failure) {
	hung := make(chan *backend.Failure, 1)
	stop := context.AfterFunc(ctx, func() {
		hung <- hangFailure(ctx, p)
		p.Kill()
	})
	message := p.Receive()
	switch {
	case !stop():
		return nil, <-hung
	case message == nil:
		return nil, crashFailure(new(p.Exit()))
	default:
		return message, nil
	}
}

// hangFailure must be called before the probe is killed.
func hangFailure(ctx context.Context, p nvmlProbe) *backend.Failure {
	failure := backend.Fail(device.ReasonUnresponsive, fmt.Sprint("NVML ", context.Cause(ctx)))
	if p.Suspended() {
		failure = backend.Fail(device.ReasonNone, "the probe was stopped by a signal")
	}
	failure.Probe = backend.ProbeHung
	return failure
}

func crashFailure(exit *probe.Exit) *backend.Failure {
	if exit.Limit != nil {
		return backend.NotRead(fmt.Errorf("the probe cannot run: %w", exit.Limit))
	}
	failure := backend.Fail(device.ReasonUnresponsive, "NVML crashed ("+exit.Detail+")")
	if exit.Killed {
		failure = backend.Fail(device.ReasonNone, "the probe was killed")
	}
	failure.Probe = backend.ProbeCrashed
	return failure
}

func (b *Backend) request(indexes []int, listPIDs bool) *wire.Request {
	return &wire.Request{GPUs: indexes, Links: b.settings.Links, Alerts: true, Processes: b.settings.Processes || listPIDs}
}
