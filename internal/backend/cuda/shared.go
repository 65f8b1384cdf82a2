package cuda

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// sharedProbe is the long-lived probe that reads every healthy GPU, and receives the driver's errors.
type sharedProbe struct {
	probe nvmlProbe
	// replies has every message except alerts. It is closed once the probe has ended.
	replies chan *wire.Message
	closed  chan struct{}
	// exit is set if the probe has ended by itself.
	exit atomic.Pointer[probe.Exit]
	// outdated is true if a new probe sees the GPUs differently, so that this one must be replaced.
	outdated atomic.Bool

	// batch is the GPUs that are still to be read. Only the runner's reading goroutine uses it.
	batch []batchEntry
	// samplingPCIe is true if the batch began while a call for a PCIe rate had not returned. It has the same owner as batch.
	samplingPCIe bool
	// failing holds the indexes whose last sample was an error. The backend's lock guards it.
	failing map[int]bool
}

type batchEntry struct {
	gpu *gpu
	// asleep is true for a GPU that was left out of the request, because a read would wake it.
	asleep, slowToAttach bool
}

func newSharedProbe(p nvmlProbe, listener backend.Listener) *sharedProbe {
	s := &sharedProbe{probe: p, replies: make(chan *wire.Message, 16), closed: make(chan struct{}), failing: map[int]bool{}}
	go s.receiveAll(listener)
	return s
}

func (s *sharedProbe) receiveAll(listener backend.Listener) {
	defer close(s.replies)
	for message := s.probe.Receive(); message != nil; message = s.probe.Receive() {
		if alert := message.Alert; alert != nil {
			if alert.DeviceID != "" {
				listener.DeviceError(device.Error{DeviceID: alert.DeviceID, Time: time.Now(), Code: alert.Code, GPUInstance: alert.Instance})
			}
			listener.ReadSoon()
			continue
		}
		select {
		case s.replies <- message:
		case <-s.closed:
			return
		}
	}
	select {
	case <-s.closed:
	default:
		s.exit.Store(new(s.probe.Exit()))
		listener.ReadNow()
	}
}

func (s *sharedProbe) close() {
	close(s.closed)
	s.probe.Kill()
}

// StartBatch implements [backend.ProbeBackend].
func (b *Backend) StartBatch(slots []*backend.Slot, listPIDs bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shared == nil {
		return
	}
	b.shared.samplingPCIe = false
	b.shared.batch = make([]batchEntry, len(slots))
	indexes := make([]int, 0, len(slots))
	for i, slot := range slots {
		g := b.gpus[slot.Placeholder.Index]
		asleep := g.card != "" && g.card.IsAsleep()
		b.shared.batch[i] = batchEntry{gpu: g, asleep: asleep, slowToAttach: g.slowToAttach}
		g.slowToAttach = false
		if !asleep {
			indexes = append(indexes, g.index)
		}
	}
	if len(indexes) > 0 {
		request := b.request(indexes, listPIDs)
		if time.Now().After(b.noPCIeSamplesUntil) {
			request.PCIeSampleMaxAge = 2*b.settings.Interval + b.settings.Timeout
		}
		b.shared.probe.Send(request)
	}
}

// ReadNext implements [backend.ProbeBackend].
func (b *Backend) ReadNext(ctx context.Context, progress backend.Progress) (backend.Reading, error) {
	shared := b.sharedProbe()
	if shared == nil || len(shared.batch) == 0 {
		return backend.Reading{}, backend.ErrSkipped
	}
	entry := shared.batch[0]
	if entry.asleep {
		shared.batch = shared.batch[1:]
		return backend.Reading{Device: health.Observation{Outage: health.Outage{Reason: device.ReasonSuspended}}}, nil
	}
	if entry.slowToAttach {
		progress.Allow(b.config.InitTimeout)
	}
	sample, failure := b.awaitSample(ctx, progress, shared)
	if failure != nil {
		b.closeShared()
		if shared.samplingPCIe && failure.Slot != nil {
			b.blamePCIeSampling(failure)
		}
		return backend.Reading{}, failure
	}
	shared.batch = shared.batch[1:]
	b.mu.Lock()
	shared.failing[entry.gpu.index] = sample.Failure.Reason != device.ReasonNone
	b.mu.Unlock()
	return toReading(sample, b.settings.Processes), nil
}

// awaitSample waits for the sample of the batch's first GPU.
func (b *Backend) awaitSample(ctx context.Context, progress backend.Progress, shared *sharedProbe) (*wire.Sample, *backend.Failure) {
	g := shared.batch[0].gpu
	for {
		select {
		case <-ctx.Done():
			failure := hangFailure(ctx, shared.probe)
			if failure.Reason == device.ReasonUnresponsive {
				failure.Slot = &g.Slot
			}
			return nil, failure
		case message, running := <-shared.replies:
			switch {
			case !running:
				return nil, shared.crashDuringBatch()
			case message.Attached != nil:
				b.rememberCard(g, message.Attached.Identity.PCIAddress)
				progress.Identified(message.Attached.Identity, message.Attached.ReportsErrors)
			case message.SamplingPCIe:
				shared.samplingPCIe = true
			case message.Sample == nil:
				progress.Answered()
			case needsNewProbe(message.Sample.Failure.Reason):
				return nil, backend.Fail(message.Sample.Failure.Reason, message.Sample.Failure.Detail)
			default:
				return message.Sample, nil
			}
		}
	}
}

// blamePCIeSampling takes the blame for a hang or a crash from the GPU that was being read, because another GPU's call for its PCIe
// rate may have caused it. The next probes do not make that call, so they find a GPU that is really at fault.
func (b *Backend) blamePCIeSampling(failure *backend.Failure) {
	failure.Reason = device.ReasonNone
	failure.Slot = nil
	b.mu.Lock()
	defer b.mu.Unlock()
	b.noPCIeSamplesUntil = time.Now().Add(time.Hour)
}

// needsNewProbe is true when the driver has been removed or upgraded. Only a new process can load the new library.
func needsNewProbe(reason device.Reason) bool {
	return reason == device.ReasonDriverAbsent || reason == device.ReasonDriverMismatch
}

// crashDuringBatch blames the GPU that the probe was reading. That may be a
// later one than the batch's first, because a crash loses the held samples.
func (s *sharedProbe) crashDuringBatch() *backend.Failure {
	exit := cmp.Or(s.exit.Load(), &probe.Exit{Killed: true})
	failure := crashFailure(exit)
	if failure.Reason != device.ReasonUnresponsive {
		return failure
	}
	failure.Slot = &s.batch[0].gpu.Slot
	for _, entry := range s.batch {
		if exit.PositionKnown && entry.gpu.index == exit.Position {
			failure.Slot = &entry.gpu.Slot
		}
	}
	return failure
}

func (b *Backend) rememberCard(g *gpu, address string) {
	card := inventory.PCIDeviceAt(b.settings.Root, address)
	if !card.MaySleep() {
		card = ""
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	g.card = card
}
