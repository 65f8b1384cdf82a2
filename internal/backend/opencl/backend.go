// Package opencl is the backend for any device that OpenCL offers. OpenCL describes what a device is, not
// what it is doing. So a short-lived probe asks now and then, and each collection repeats the last answer.
package opencl

import (
	"context"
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

// gpuDrivers are the kernel drivers that an OpenCL driver opens. A card that is kept for a guest has none of them.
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
			{Name: device.FactorCompiler, Measure: health.Reading(device.OpenCLCompiler, 1), Value: below(1, 0.8), Weight: 1, Cause: health.Cause("having no compiler")},
			{Name: device.FactorMemory, Measure: health.Reading(device.OpenCLGlobalMemory, 1), Value: below(smallMemory, 0.9), Weight: 1, Cause: health.Cause("having under 256 MiB")},
		}}
	},
}

// below gives a value to the measures below a bound, and 1 to the others.
func below(bound, value float64) func(float64) float64 {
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

	last answer
	// probedAt is when the last probe ended. It is nil if the next read must start a probe.
	probedAt atomic.Pointer[time.Time]
	// loggedSleep keeps the notice about sleeping GPUs to one line.
	loggedSleep bool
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
		if address := b.sleepingGPU(); address != "" {
			return backend.Result{}, backend.Fail(device.ReasonSuspended, "asking OpenCL would wake the GPU at "+address)
		}
		progress.Allow(b.config.InitTimeout)
		b.last = runProbe(ctx)
		b.probedAt.Store(new(time.Now()))
	}
	if len(b.last.devices) == 0 {
		return backend.Result{}, &backend.Failure{Outage: b.last.problem}
	}
	result := backend.Result{Problem: b.last.problem}
	now := time.Now()
	for _, id := range slices.Sorted(maps.Keys(b.last.devices)) {
		observation := b.last.devices[id]
		observation.Time = now
		// Health changes the readings that it is given.
		observation.Readings = slices.Clone(observation.Readings)
		result.Observations = append(result.Observations, observation)
	}
	return result, nil
}

// sleepingGPU returns the address of a GPU that must not be woken. OpenCL cannot list the others without waking it.
func (b *Backend) sleepingGPU() string {
	if b.config.WakeDevices {
		return ""
	}
	for _, driver := range gpuDrivers {
		for _, card := range inventory.DevicesOfDriver(b.settings.Root, driver) {
			if !card.IsAsleep() {
				continue
			}
			if !b.loggedSleep {
				b.loggedSleep = true
				b.settings.Logger.Info("OpenCL is not read while a GPU is asleep, unless wake_devices is set", zap.String("gpu", card.Address()))
			}
			return card.Address()
		}
	}
	return ""
}

// ExplainMissing implements [backend.MissingExplainer]. It is not a fault: a driver that is being upgraded looks the same.
func (*Backend) ExplainMissing(*device.Identity) health.Outage {
	return health.Outage{Reason: device.ReasonDriverAbsent, Detail: "OpenCL no longer lists it"}
}

// Release implements [backend.Pausable]. A probe opens every GPU, which would block a reset.
func (b *Backend) Release() error {
	b.probedAt.Store(nil)
	return probe.WaitForKilled()
}
