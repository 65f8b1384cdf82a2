//go:build linux && cgo

package reader

import (
	"fmt"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
)

// library is NVML, loaded and initialized.
type library struct {
	*dl.DynamicLibrary
	driver string
	gpus   int
	blame  blame

	parent *parent
	// reportedAt is when the probe began its GPU, or last told the parent that it is working.
	reportedAt time.Time
}

// workingGap is the least time between two messages that say that a slow read is still working.
const workingGap = 50 * time.Millisecond

// returned follows each NVML call of a read, so that the parent can tell a slow driver from a hung one.
func (l *library) returned(ret nvml.Return) {
	if (ret == nvml.SUCCESS || unsupported(ret)) && time.Since(l.reportedAt) >= workingGap {
		l.parent.Send(&wire.Message{Working: true})
		l.reportedAt = time.Now()
	}
}

func openLibrary() (*library, wire.Failure) {
	lib := &library{DynamicLibrary: dl.New("libnvidia-ml.so.1", dl.RTLD_LAZY|dl.RTLD_GLOBAL)}
	if err := lib.Open(); err != nil {
		return nil, wire.Failure{
			Reason: device.ReasonDriverAbsent,
			Detail: fmt.Sprintf("NVML cannot be loaded (%v): install the NVIDIA driver, or add its library's directory to LD_LIBRARY_PATH; in a container, request the GPUs from the container runtime", err),
		}
	}
	for _, symbol := range []string{"nvmlInit_v2", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetUUID"} {
		if !lib.has(symbol) {
			return nil, wire.Failure{Reason: device.ReasonDriverMismatch, Detail: "NVML lacks " + symbol + ": upgrade the NVIDIA driver"}
		}
	}
	ret := nvml.Init()
	if ret == nvml.SUCCESS {
		lib.gpus, ret = nvml.DeviceGetCount()
	}
	if ret == nvml.ERROR_GPU_NOT_FOUND || (ret == nvml.SUCCESS && lib.gpus == 0) {
		return nil, wire.Failure{Reason: device.ReasonVanished, Detail: "the NVIDIA driver lists no GPU"}
	}
	if ret != nvml.SUCCESS {
		failure := lib.failure(ret)
		if failure.Reason == device.ReasonLost || failure.Reason == device.ReasonResetRequired || failure.Reason == device.ReasonUnavailable {
			// It does not say which GPU, and the others have done nothing wrong.
			failure.Reason = device.ReasonAccessLost
		}
		return nil, failure
	}
	if lib.has("nvmlSystemGetDriverVersion") {
		lib.driver, _ = nvml.SystemGetDriverVersion()
	}
	return lib, wire.Failure{}
}

// has must be asked before any call, since calling a missing symbol ends the process.
func (l *library) has(symbols ...string) bool {
	for _, symbol := range symbols {
		if l.Lookup(symbol) != nil {
			return false
		}
	}
	return true
}

// since reports whether the driver is known to be of some version or later.
func (l *library) since(major, minor int) bool {
	var branch, release int
	_, _ = fmt.Sscanf(l.driver, "%d.%d", &branch, &release) // What it lacks stays 0.
	return branch > major || (branch == major && release >= minor)
}

// failure explains a return code that left nothing to report.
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
		return explain(device.ReasonResetRequired, "the driver refuses to read it (%s)")
	case nvml.ERROR_INSUFFICIENT_POWER:
		return explain(device.ReasonUnavailable, "a GPU lacks its external power (%s): check the cables")
	case nvml.ERROR_IRQ_ISSUE:
		return explain(device.ReasonUnavailable, "the driver gets no interrupts from a GPU (%s): see the kernel log")
	case nvml.ERROR_TIMEOUT:
		return explain(device.ReasonUnresponsive, "the driver gave up waiting (%s)")
	case nvml.ERROR_DRIVER_NOT_LOADED, nvml.ERROR_UNINITIALIZED:
		return explain(device.ReasonDriverAbsent, "the NVIDIA kernel module is not loaded (%s): load it")
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return explain(device.ReasonDriverMismatch, "NVML and the kernel module differ in version (%s): reload the module or reboot")
	default:
		return explain(device.ReasonAccessLost, "the driver refuses this process (%s): check its access to /dev/nvidia*")
	}
}

// unsupported reports whether asking again would be of no use.
func unsupported(ret nvml.Return) bool {
	switch ret {
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND, nvml.ERROR_INVALID_ARGUMENT, nvml.ERROR_NOT_FOUND,
		nvml.ERROR_ARGUMENT_VERSION_MISMATCH, nvml.ERROR_DEPRECATED, nvml.ERROR_NO_PERMISSION:
		return true
	default:
		return false
	}
}

// final reports whether a return code voids the whole read.
func final(ret nvml.Return) bool {
	return ret == nvml.ERROR_GPU_IS_LOST || ret == nvml.ERROR_RESET_REQUIRED ||
		ret == nvml.ERROR_LIB_RM_VERSION_MISMATCH || ret == nvml.ERROR_DRIVER_NOT_LOADED
}
