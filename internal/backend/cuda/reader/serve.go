//go:build linux && cgo

package reader

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// Linked is true if this executable can load NVML.
const Linked = true

// serve answers the parent's requests. It never shuts NVML down, because that call can also
// hang, and the driver cleans up after a killed process.
func serve(collector *parent) {
	lib, failure := openLibrary()
	hello := &wire.Hello{Version: wire.Version(), Failure: failure}
	if failure.Reason != device.ReasonNone {
		collector.Send(&wire.Message{Hello: hello})
		return
	}
	hello.GPUs = lib.gpus
	lib.parent = collector
	collector.Send(&wire.Message{Hello: hello})

	alerts := &alertForwarder{lib: lib, parent: collector}
	gpus := map[int]*gpu{}
	for request := range collector.Requests {
		for _, g := range gpus {
			if g.pcie.inDriver() {
				collector.Send(&wire.Message{SamplingPCIe: true})
				break
			}
		}
		for i, index := range request.GPUs {
			collector.SetPosition(index)
			lib.progressAt = time.Now()
			if gpus[index] == nil {
				g, failedSample := attach(lib, index)
				if failedSample != nil {
					collector.Send(&wire.Message{Sample: failedSample})
					continue
				}
				gpus[index] = g
				registered := request.Alerts && alerts.register(g)
				collector.Send(&wire.Message{Attached: &wire.Attached{Identity: g.identity, ReportsErrors: registered}})
			}
			sample := &wire.Message{Sample: gpus[index].read(&request)}
			if i < len(request.GPUs)-1 {
				collector.Hold(sample)
			} else {
				collector.Send(sample)
			}
		}
		alerts.start()
		for _, index := range request.GPUs {
			if g := gpus[index]; g != nil && request.PCIeSampleMaxAge > 0 {
				g.pcie.start(g.handle)
			}
		}
	}
}
