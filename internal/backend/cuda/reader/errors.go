//go:build linux && cgo

package reader

import (
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// failure describes a return code that prevented all readings.
func (l *library) failure(ret nvml.Return) wire.Failure {
	code := fmt.Sprintf("NVML error %d", int32(ret))
	if l.has("nvmlErrorString") {
		code += ", " + ret.Error()
	}
	explain := func(reason device.Reason, format string) wire.Failure {
		return wire.Failure{Reason: reason, Detail: fmt.Sprintf(format, code)}
	}
	switch ret {
	case nvml.ERROR_GPU_IS_LOST, nvml.ERROR_GPU_NOT_FOUND:
		return explain(device.ReasonLost, "the driver cannot reach a GPU (%s)")
	case nvml.ERROR_RESET_REQUIRED:
		return explain(device.ReasonResetRequired, "the driver cannot read the GPU until it is reset (%s)")
	case nvml.ERROR_INSUFFICIENT_POWER:
		return explain(device.ReasonUnavailable, "a GPU does not have enough external power (%s): check the cables")
	case nvml.ERROR_IRQ_ISSUE:
		return explain(device.ReasonUnavailable, "the driver receives no interrupts from a GPU (%s): see the kernel log")
	case nvml.ERROR_TIMEOUT:
		return explain(device.ReasonUnresponsive, "the driver timed out (%s)")
	case nvml.ERROR_DRIVER_NOT_LOADED, nvml.ERROR_UNINITIALIZED:
		return explain(device.ReasonDriverAbsent, "the NVIDIA kernel module is not loaded (%s): load it")
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return explain(device.ReasonDriverMismatch, "NVML and the kernel module have different versions (%s): reload the module or reboot")
	default:
		return explain(device.ReasonAccessLost, "the driver rejected the request (%s): check that the collector has access to /dev/nvidia*")
	}
}

// isUnsupported reports whether a return code means that a retry would also fail.
func isUnsupported(ret nvml.Return) bool {
	switch ret {
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_INVALID_ARGUMENT, nvml.ERROR_NOT_FOUND,
		nvml.ERROR_ARGUMENT_VERSION_MISMATCH, nvml.ERROR_DEPRECATED, nvml.ERROR_NO_PERMISSION:
		return true
	default:
		return false
	}
}

// failsWholeRead reports whether a return code invalidates all readings of the current read.
func failsWholeRead(ret nvml.Return) bool {
	return ret == nvml.ERROR_GPU_IS_LOST || ret == nvml.ERROR_RESET_REQUIRED ||
		ret == nvml.ERROR_LIB_RM_VERSION_MISMATCH || ret == nvml.ERROR_DRIVER_NOT_LOADED
}
