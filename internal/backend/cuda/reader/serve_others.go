//go:build !linux || !cgo

package reader

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// Linked is true if this executable can load NVML.
const Linked = false

func serve(collector *parent) {
	collector.Send(&wire.Message{Hello: &wire.Hello{Version: wire.Version(), Failure: wire.Failure{
		Reason: device.ReasonDriverAbsent,
		Detail: "the devicehealth executable was also built without NVML support: build it on Linux with CGO_ENABLED=1",
	}}})
}
