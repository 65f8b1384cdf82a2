package cuda

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// callsPerRead is how many NVML calls the fake probe makes to read a GPU.
const callsPerRead = 17

// fakeGPU is how one GPU behaves.
type fakeGPU struct {
	id                   string
	attachTime, callTime time.Duration
	// hangs blocks every call, and hangsInOneCall only the last of a read.
	hangs, hangsInOneCall, crashes bool
	// hidden refuses access, and lost refuses every read of a probe that has seen it once.
	hidden, lost bool
	pids         []int32
}

// fakeDriver starts probes that follow the wire protocol with no child process, so that tests can run on fake time.
type fakeDriver struct {
	mu        sync.Mutex
	gpus      []fakeGPU
	initHangs bool
	initTime  time.Duration
	// stuckGroup is a group of probes that cannot be started.
	stuckGroup string
	// limit ends every probe when it reads a GPU.
	limit   error
	refusal wire.Failure
	probes  []*fakeProbe
}

func newFakeDriver(count int) *fakeDriver {
	d := &fakeDriver{}
	for index := range count {
		d.gpus = append(d.gpus, fakeGPU{id: fmt.Sprint("GPU-", index)})
	}
	return d
}

// run starts the backend under the runner, and returns one second after the first collection.
func (d *fakeDriver) run(t *testing.T, config Config, root string, failedBefore ...device.Identity) *backendtest.Recorder {
	settings := backendtest.Settings()
	settings.FailedBefore = failedBefore
	b := New(config, backend.Settings{Root: host.Root(root), Interval: settings.Interval, Timeout: settings.Timeout})
	b.startProbe = d.start
	r := backendtest.Run(t, settings, &Description, b)
	r.SleepUntil(time.Second)
	return r
}

func (d *fakeDriver) change(apply func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	apply()
}

func (d *fakeDriver) gpu(index int) (g fakeGPU) {
	d.change(func() { g = d.gpus[index] })
	return g
}

// running returns the probes that have not ended, oldest first.
func (d *fakeDriver) running() (probes []*fakeProbe) {
	d.change(func() {
		probes = slices.DeleteFunc(slices.Clone(d.probes), func(p *fakeProbe) bool { return p.ctx.Err() != nil })
	})
	return probes
}

func (d *fakeDriver) start(group string, _ int) (nvmlProbe, error) {
	var stuck bool
	d.change(func() { stuck = group == d.stuckGroup })
	if stuck {
		return nil, errors.New("an earlier probe is stuck")
	}
	p := &fakeProbe{driver: d, requests: make(chan *wire.Request, 1), messages: make(chan *wire.Message)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	d.change(func() { d.probes = append(d.probes, p) })
	go p.serve()
	return p, nil
}

type fakeProbe struct {
	driver    *fakeDriver
	requests  chan *wire.Request
	messages  chan *wire.Message
	ctx       context.Context
	cancel    context.CancelFunc
	crash     atomic.Pointer[probe.Exit]
	suspended atomic.Bool
}

func (p *fakeProbe) Send(request *wire.Request) {
	select {
	case p.requests <- request:
	case <-p.ctx.Done():
	}
}

func (p *fakeProbe) Receive() *wire.Message {
	select {
	case message := <-p.messages:
		return message
	case <-p.ctx.Done():
		return nil
	}
}

func (p *fakeProbe) Exit() probe.Exit { return *cmp.Or(p.crash.Load(), &probe.Exit{Killed: true}) }
func (p *fakeProbe) Suspended() bool  { return p.suspended.Load() }
func (p *fakeProbe) Kill()            { p.cancel() }
func (*fakeProbe) Wait()              {}

// reply and sleep end the probe's goroutine once the probe is killed.
func (p *fakeProbe) reply(message *wire.Message) {
	select {
	case p.messages <- message:
	case <-p.ctx.Done():
		runtime.Goexit()
	}
}

func (p *fakeProbe) sleep(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-p.ctx.Done():
		runtime.Goexit()
	}
}

func (p *fakeProbe) blockWhile(hangs func() bool) {
	for hangs() {
		p.sleep(50 * time.Millisecond)
	}
}

func (p *fakeProbe) serve() {
	d := p.driver
	p.blockWhile(func() (hangs bool) {
		d.change(func() { hangs = d.initHangs })
		return hangs
	})
	hello := &wire.Hello{Version: wire.Version()}
	var initTime time.Duration
	d.change(func() {
		initTime = d.initTime
		hello.GPUs = len(d.gpus)
		hello.Failure = d.refusal
	})
	p.sleep(initTime)
	p.reply(&wire.Message{Hello: hello})
	attached, lost := map[int]bool{}, map[int]bool{}
	for {
		select {
		case <-p.ctx.Done():
			return
		case request := <-p.requests:
			for _, index := range request.GPUs {
				lost[index] = lost[index] || d.gpu(index).lost
				switch {
				case lost[index]:
					p.reply(&wire.Message{Sample: &wire.Sample{Failure: wire.Failure{Reason: device.ReasonLost}}})
				case !attached[index] && d.gpu(index).hidden:
					p.reply(&wire.Message{Sample: &wire.Sample{Hidden: true, Failure: wire.Failure{Reason: device.ReasonAccessLost}}})
				default:
					if !attached[index] {
						attached[index] = true
						p.attach(index)
					}
					p.read(index, request)
				}
			}
		}
	}
}

func address(index int) string { return fmt.Sprintf("0000:%x:00.0", 0x1a+index) }

func (p *fakeProbe) attach(index int) {
	p.blockWhile(func() bool { return p.driver.gpu(index).hangs })
	g := p.driver.gpu(index)
	p.sleep(g.attachTime)
	identity := placeholder(g.id, index)
	identity.PCIAddress = address(index)
	p.reply(&wire.Message{Attached: &wire.Attached{Identity: identity, ReportsErrors: true}})
}

func (p *fakeProbe) read(index int, request *wire.Request) {
	for call := range callsPerRead {
		p.blockWhile(func() bool {
			g := p.driver.gpu(index)
			return p.Suspended() || g.hangs || (g.hangsInOneCall && call == callsPerRead-1)
		})
		var limit error
		p.driver.change(func() { limit = p.driver.limit })
		g := p.driver.gpu(index)
		if g.crashes || limit != nil {
			p.crash.Store(&probe.Exit{Detail: "SIGSEGV", Limit: limit, Position: index, PositionKnown: true})
			p.Kill()
			runtime.Goexit()
		}
		if g.callTime > 0 {
			p.sleep(g.callTime)
			p.reply(&wire.Message{Progress: true})
		}
	}
	sample := &wire.Sample{Readings: wire.Pack(device.Readings{{Sensor: device.Temperature, Value: 40}})}
	if request.Processes {
		sample.Processes = &wire.Processes{Listed: true}
		for _, pid := range p.driver.gpu(index).pids {
			sample.Processes.List = append(sample.Processes.List, wire.Process{PID: pid})
		}
	}
	p.reply(&wire.Message{Sample: sample})
}
