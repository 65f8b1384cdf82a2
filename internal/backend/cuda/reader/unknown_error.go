//go:build linux && cgo

package reader

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// unknownErrorTracker distinguishes the two causes of NVML's "unknown error". A GPU that has fallen off the
// bus returns it while other GPUs can still be read. When access to the driver is lost, all GPUs return it.
type unknownErrorTracker struct {
	// successes counts the successful reads of all GPUs.
	successes int
	// successesAtError holds, by GPU index, the value of successes at that GPU's last unknown error.
	successesAtError map[int]int
}

func (t *unknownErrorTracker) recordSuccess(index int) {
	t.successes++
	delete(t.successesAtError, index)
}

// recordError records a GPU's unknown error, and reports whether another GPU was read since this GPU's previous one.
func (t *unknownErrorTracker) recordError(index int) (othersRespond bool) {
	previous, repeated := t.successesAtError[index]
	if t.successesAtError == nil {
		t.successesAtError = map[int]int{}
	}
	t.successesAtError[index] = t.successes
	return repeated && t.successes > previous
}

// gpuFailure describes a return code that prevented all readings of one GPU.
func (l *library) gpuFailure(index int, ret nvml.Return) wire.Failure {
	if ret == nvml.ERROR_UNKNOWN {
		if othersRespond := l.unknownErrors.recordError(index); othersRespond {
			// The reason is not "lost", which would mark the GPU's workloads as faulty without proof.
			return wire.Failure{Reason: device.ReasonUnresponsive, Detail: "NVML returns an unknown error for this GPU while other GPUs respond, so it may have fallen off the bus"}
		}
	}
	return l.failure(ret)
}
