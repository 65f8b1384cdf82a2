//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// blame tells apart the two causes of NVML's unknown error: a GPU off the bus
// gives it while others answer, and lost access takes them all at once.
type blame struct {
	answers int
	// refusedAt holds, by index, the count of answers at a GPU's last unknown error.
	refusedAt map[int]int
}

func (b *blame) answered(index int) {
	b.answers++
	delete(b.refusedAt, index)
}

// refusedAlone takes a GPU's unknown error, and reports whether another GPU has answered since its last.
func (b *blame) refusedAlone(index int) bool {
	before, again := b.refusedAt[index]
	if b.refusedAt == nil {
		b.refusedAt = map[int]int{}
	}
	b.refusedAt[index] = b.answers
	return again && b.answers > before
}

// failureOf explains a return code that left nothing to report of one GPU.
func (l *library) failureOf(index int, ret nvml.Return) wire.Failure {
	if ret == nvml.ERROR_UNKNOWN && l.blame.refusedAlone(index) {
		// It is not called lost, which would fault its workloads on a guess.
		return wire.Failure{Reason: device.ReasonUnresponsive, Detail: "NVML gives an unknown error for it while other GPUs answer, as for one that is off the bus"}
	}
	return l.failure(ret)
}
