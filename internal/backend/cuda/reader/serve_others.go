//go:build !linux || !cgo

package reader

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// Linked says whether this executable can load NVML.
const Linked = false

func serve(to *parent) {
	to.Send(&wire.Message{Hello: &wire.Hello{Version: wire.Version(), Failure: wire.Failure{
		Reason: device.ReasonDriverAbsent,
		Detail: "the devicehealth executable cannot load NVML either: build it on Linux with CGO_ENABLED=1",
	}}})
}
