package cuda

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// toReading converts a probe's sample. With withProcesses it also gives each process's use of the GPU.
func toReading(sample *wire.Sample, withProcesses bool) backend.Reading {
	reading := backend.Reading{Hidden: sample.Hidden, InstancesIncomplete: sample.InstancesIncomplete}
	if sample.Failure.Reason != device.ReasonNone {
		reading.Device.Outage = health.Outage{Reason: sample.Failure.Reason, Detail: sample.Failure.Detail}
		return reading
	}
	now := time.Now()
	reading.Device = health.Observation{Time: now, Readings: sample.Readings.Unpack(), Links: sample.Links, MIG: sample.MIG}
	if sample.Processes != nil {
		reading.PIDs = make([]int32, len(sample.Processes.List))
		for i, use := range sample.Processes.List {
			reading.PIDs[i] = use.PID
		}
	}
	// A process is reported on its MIG instance or on the GPU, never on both.
	if withProcesses && len(sample.Instances) == 0 {
		addProcesses(&reading.Device, sample.Processes)
	}
	for i := range sample.Instances {
		instance := &sample.Instances[i]
		observation := health.Observation{Identity: instance.Identity, Time: now, Readings: instance.Readings.Unpack()}
		if withProcesses {
			addProcesses(&observation, instance.Processes)
		}
		reading.Instances = append(reading.Instances, observation)
	}
	return reading
}
