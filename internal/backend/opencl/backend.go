// Package opencl is the backend for any device that OpenCL lists. OpenCL reports a device's fixed properties,
// not its activity. So a short-lived probe runs at a long interval, and each collection repeats its last result.
package opencl

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// smallMemory is the size, in bytes, below which a device is of little use.
const smallMemory = 256 << 20

// gpuDrivers are the kernel drivers that an OpenCL driver opens.
// A card that is reserved for a virtual machine uses none of them.
var gpuDrivers = [...]string{"nvidia", "nouveau", "amdgpu", "radeon", "i915", "xe"}

// Description describes the backend.
var Description = backend.Description{
	Name:     device.BackendOpenCL,
	Kinds:    []device.Kind{device.KindGPU, device.KindCPU},
	Priority: backend.PriorityGeneric,
	ExtraSensors: []device.Sensor{
		device.OpenCLAvailable, device.OpenCLCompiler, device.OpenCLGlobalMemory, device.OpenCLLocalMemory,
		device.OpenCLLargestAllocation, device.OpenCLClockLimit, device.OpenCLComputeUnits, device.OpenCLEstimatedFLOPS,
	},
	Formula: func(*health.Config) health.Formula {
		return health.Formula{Subtractive: true, Factors: []health.Factor{
			{Name: device.FactorCompiler, Measure: health.Reading(device.OpenCLCompiler, 1), Value: valueIfBelow(1, 0.8), Weight: 1, Cause: health.Cause("a missing compiler")},
			{Name: device.FactorMemory, Measure: health.Reading(device.OpenCLGlobalMemory, 1), Value: valueIfBelow(smallMemory, 0.9), Weight: 1, Cause: health.Cause("less than 256 MiB of memory")},
		}}
	},
}

// valueIfBelow returns a function that returns value for a measure below the bound, and 1 otherwise.
func valueIfBelow(bound, value float64) func(float64) float64 {
	return func(measure float64) float64 {
		if measure < bound {
			return value
		}
		return 1
	}
}

// Backend reads OpenCL devices.
type Backend struct {
	config   Config
	settings backend.Settings

	last probeResult
	// probedAt is when the last probe ended. It is nil if the next read must start a probe.
	probedAt atomic.Pointer[time.Time]
	// loggedSuspended is true once the message about suspended GPUs has been logged.
	loggedSuspended bool
}

var (
	_ backend.Pausable         = (*Backend)(nil)
	_ backend.MissingExplainer = (*Backend)(nil)
)

// New returns a backend that starts no probe until it is read.
func New(config Config, settings backend.Settings) *Backend {
	return &Backend{config: config, settings: settings}
}

// Read implements [backend.Backend].
func (b *Backend) Read(ctx context.Context, progress backend.Progress) (backend.Result, error) {
	if probedAt := b.probedAt.Load(); probedAt == nil || time.Since(*probedAt) >= b.config.Interval {
		if address := b.suspendedGPU(); address != "" {
			return backend.Result{}, backend.Fail(device.ReasonSuspended, "reading OpenCL would wake the GPU at "+address)
		}
		progress.Allow(b.config.InitTimeout)
		b.last = runProbe(ctx)
		// The result of a probe that a pause cancelled must not be repeated after the pause.
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			b.probedAt.Store(new(time.Now()))
		}
	}
	if len(b.last.devices) == 0 {
		return backend.Result{}, &backend.Failure{Outage: b.last.problem}
	}
	result := backend.Result{Problem: b.last.problem}
	now := time.Now()
	for _, id := range slices.Sorted(maps.Keys(b.last.devices)) {
		observation := b.last.devices[id]
		observation.Time = now
		// Package health modifies the readings, so it needs a copy.
		observation.Readings = slices.Clone(observation.Readings)
		result.Observations = append(result.Observations, observation)
	}
	return result, nil
}

// suspendedGPU returns the address of a GPU that must not be woken, or "".
// OpenCL cannot list any device without waking all GPUs.
func (b *Backend) suspendedGPU() string {
	if b.config.WakeDevices {
		return ""
	}
	for _, driver := range gpuDrivers {
		for _, card := range inventory.DevicesOfDriver(b.settings.Root, driver) {
			if !card.IsAsleep() {
				continue
			}
			if !b.loggedSuspended {
				b.loggedSuspended = true
				b.settings.Logger.Info("OpenCL is not read while a GPU is asleep, unless wake_devices is set", zap.String("gpu", card.Address()))
			}
			return card.Address()
		}
	}
	return ""
}

// ExplainMissing implements [backend.MissingExplainer].
// A missing device is not a fault, because devices also disappear during a driver upgrade.
func (*Backend) ExplainMissing(*device.Identity) health.Outage {
	return health.Outage{Reason: device.ReasonDriverAbsent, Detail: "OpenCL no longer lists the device"}
}

// Release implements [backend.Pausable]. A probe opens every GPU, which would block a reset.
func (b *Backend) Release() error {
	b.probedAt.Store(nil)
	return probe.WaitForKilled()
}
