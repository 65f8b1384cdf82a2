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

	unknownErrors unknownErrorTracker

	parent *parent
	// progressAt is when the probe started to read the current GPU, or last sent a Progress message.
	progressAt time.Time
}

// minProgressInterval is the shortest time between two Progress messages.
const minProgressInterval = 50 * time.Millisecond

// reportProgress is called after each NVML call of a read, so that the parent can distinguish a slow
// driver from a hung driver.
func (l *library) reportProgress(ret nvml.Return) {
	if (ret == nvml.SUCCESS || isUnsupported(ret)) && time.Since(l.progressAt) >= minProgressInterval {
		l.parent.Send(&wire.Message{Progress: true})
		l.progressAt = time.Now()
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
			return nil, wire.Failure{Reason: device.ReasonDriverMismatch, Detail: "NVML does not have the function " + symbol + ": upgrade the NVIDIA driver"}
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
			// The error does not identify a GPU, so it must not mark the healthy GPUs as faulty.
			failure.Reason = device.ReasonAccessLost
		}
		return nil, failure
	}
	if lib.has("nvmlSystemGetDriverVersion") {
		lib.driver, _ = nvml.SystemGetDriverVersion()
	}
	return lib, wire.Failure{}
}

// has reports whether NVML has all the symbols.
// Check it before any call, because calling a missing symbol ends the process.
func (l *library) has(symbols ...string) bool {
	for _, symbol := range symbols {
		if l.Lookup(symbol) != nil {
			return false
		}
	}
	return true
}

// driverAtLeast reports whether the driver's version is known and is major.minor or later.
func (l *library) driverAtLeast(major, minor int) bool {
	var branch, release int
	_, _ = fmt.Sscanf(l.driver, "%d.%d", &branch, &release) // A missing part stays 0.
	return branch > major || (branch == major && release >= minor)
}
