// Package wire defines the messages between the CUDA backend and its probe.
//
// The probe first sends a [Hello]. It then answers each [Request] with one [Sample] per GPU,
// in the requested order. It records the index of each GPU before reading it, so the
// parent can always find out which GPU a hung or crashed probe was reading.
package wire

import (
	"hash/crc32"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// ProbeName is the name under which the probe is registered with package probe.
const ProbeName = "cuda"

// Version identifies the message format, so that incompatible builds detect each other. It changes automatically
// with the numbering of sensors and reasons. Increase the number in it when the types below change.
func Version() uint32 {
	parts := append(append([]string{"6"}, device.SensorStrings()...), device.ReasonStrings()...)
	return crc32.ChecksumIEEE([]byte(strings.Join(parts, " ")))
}

// Request asks for one read of some GPUs, by their NVML indexes.
type Request struct {
	GPUs []int
	// Links asks for the readings of each NVLink.
	Links bool
	// Alerts asks for an [Alert] on each later error of these GPUs.
	Alerts bool
	// Processes asks for the processes on these GPUs.
	Processes bool
	// PCIeSampleMaxAge, if not 0, asks for a sample of the PCIe rate of GPUs without GPM, after this read. Older samples are not used.
	PCIeSampleMaxAge time.Duration
}

// Message is one message from the probe. Exactly one field is set.
type Message struct {
	Hello    *Hello
	Attached *Attached
	Sample   *Sample
	Alert    *Alert
	// Progress is sent during a slow read, to show that the driver is still answering.
	Progress bool
	// SamplingPCIe is sent before a request's samples if a call for a PCIe rate has not returned yet.
	SamplingPCIe bool
}

// Hello holds the number of GPUs, or the reason why NVML cannot be used.
type Hello struct {
	Version uint32
	GPUs    int
	Failure Failure
}

// Failure is the reason why there are no readings. The zero value means success.
type Failure struct {
	Reason device.Reason
	Detail string
}

// Attached identifies a GPU. It is sent before the GPU's first sample.
type Attached struct {
	Identity device.Identity
	// ReportsErrors is true if the driver will report this GPU's errors.
	ReportsErrors bool
}

// Sample is one read of one GPU.
type Sample struct {
	Readings Readings
	Links    []device.Link
	Failure  Failure
	// Processes is nil unless it was requested and the driver listed the processes.
	Processes *Processes
	// MIG is true if the GPU is in MIG mode.
	MIG bool
	// Instances holds the GPU's MIG instances. If InstancesIncomplete is true, the GPU may have more.
	Instances           []Instance
	InstancesIncomplete bool
	// Hidden is true if this process may not open the GPU, for example because of a job's device cgroup.
	Hidden bool
}

// Processes lists the processes on a GPU. The pids are in the host's namespace, and may be invalid.
type Processes struct {
	// Listed is always true. Without it, gob would send a pointer to an empty struct as nil.
	Listed bool
	List   []Process
}

// Process is one process on a GPU. Memory is in bytes. Utilization is from 0 to 1, or [UnknownUtilization].
type Process struct {
	PID                 int32
	Memory, Utilization float64
}

// UnknownUtilization is the value of [Process.Utilization] when the driver does not report it.
const UnknownUtilization = -1

// Instance is one read of one MIG instance.
type Instance struct {
	Identity  device.Identity
	Readings  Readings
	Processes *Processes
}

// Readings is [device.Readings] in columns, which gob encodes much faster than a slice of structs.
type Readings struct {
	Sensors []uint8
	Values  []float64
	// WithStartTime holds the few readings that have their own start time.
	WithStartTime device.Readings
}

// Pack converts readings to columns.
func Pack(readings device.Readings) Readings {
	packed := Readings{Sensors: make([]uint8, 0, len(readings)), Values: make([]float64, 0, len(readings))}
	for _, r := range readings {
		if r.Since.IsZero() {
			packed.Sensors = append(packed.Sensors, uint8(r.Sensor))
			packed.Values = append(packed.Values, r.Value)
		} else {
			packed.WithStartTime = append(packed.WithStartTime, r)
		}
	}
	return packed
}

// Unpack returns the readings, with spare capacity for the few that the parent adds.
func (r *Readings) Unpack() device.Readings {
	readings := make(device.Readings, 0, len(r.Sensors)+len(r.WithStartTime)+2)
	for i, sensor := range r.Sensors {
		readings.Add(device.Sensor(sensor), r.Values[i])
	}
	return append(readings, r.WithStartTime...)
}

// Alert reports an event after which the GPUs should be read immediately.
type Alert struct {
	// DeviceID and Code are set if the driver identified the GPU and the error.
	DeviceID string
	Code     string
	Instance device.GPUInstance
}
