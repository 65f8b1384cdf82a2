package cuda

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// Trials get only half the allowance of unkillable probes, so that one GPU that
// traps them all cannot keep the others from being read.
const (
	maxAbandoned      = 8
	maxAbandonedTrial = maxAbandoned / 2
)

type process struct {
	*probe.Process[wire.Request, wire.Message]
}

func startProcess(abandonedLimit int64) (*process, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	p, err := probe.Start[wire.Request, wire.Message](probe.Command{Path: path, Name: wire.ProbeName, MaxAbandoned: abandonedLimit})
	if err != nil {
		return nil, fmt.Errorf("the probe cannot be started: %w", err)
	}
	return &process{p}, nil
}

func executable() (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("NVIDIA GPUs can be read on Linux only")
	}
	return probe.Executable("NVML", reader.Linked)
}

// messages is nil, and so never ready, when there is no process.
func (p *process) messages() <-chan *wire.Message {
	if p == nil {
		return nil
	}
	return p.Messages
}
