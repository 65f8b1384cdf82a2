//go:build linux && cgo

package reader

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// Linked says whether this executable can load NVML.
const Linked = true

// serve never shuts NVML down: that is one more call that can hang, and the
// driver cleans up after a process that is killed.
func serve(to *parent) {
	lib, failure := openLibrary()
	hello := &wire.Hello{Version: wire.Version(), Failure: failure}
	if failure.Reason != device.ReasonNone {
		to.Send(&wire.Message{Hello: hello})
		return
	}
	hello.GPUs = lib.gpus
	lib.parent = to
	to.Send(&wire.Message{Hello: hello})

	alerts := &alerts{lib: lib, to: to}
	gpus := map[int]*gpu{}
	for request := range to.Requests {
		for i, index := range request.GPUs {
			to.SetPosition(index)
			lib.reportedAt = time.Now()
			if gpus[index] == nil {
				g, refusal := attach(lib, index)
				if refusal != nil {
					to.Send(&wire.Message{Sample: refusal})
					continue
				}
				gpus[index] = g
				watched := request.Alerts && alerts.register(g)
				to.Send(&wire.Message{Attached: &wire.Attached{Identity: g.identity, Alerts: watched}})
			}
			if sample := (&wire.Message{Sample: gpus[index].read(&request)}); i < len(request.GPUs)-1 {
				to.Hold(sample)
			} else {
				to.Send(sample)
			}
		}
		alerts.listen()
	}
}
