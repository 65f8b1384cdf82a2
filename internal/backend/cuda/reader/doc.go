// Package reader is the CUDA backend's probe: the only code that calls NVML.
// Importing it lets the executable act as that probe.
package reader

import (
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// A distribution's main function is generated, so init is the only way in.
func init() { probe.Serve(wire.ProbeName, serve) }

type parent = probe.Parent[wire.Request, wire.Message]
