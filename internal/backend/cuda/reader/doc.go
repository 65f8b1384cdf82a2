// Package reader is the CUDA backend's probe: the only code that calls NVML.
// Importing it lets the executable run as that probe.
package reader

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// The main function of a Collector distribution is generated, so the probe has to start from init.
func init() { probe.Serve(wire.ProbeName, serve) }

type parent = probe.Parent[wire.Request, wire.Message]
