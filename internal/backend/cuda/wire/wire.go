// Package wire is what the CUDA backend and its probe say to each other.
//
// The probe opens with a [Hello]. It then answers each [Request] with one
// [Sample] per GPU, in the order asked, and notes each GPU before it begins, so
// the parent always knows which one a silent or dead probe was reading.
package wire

import (
	"hash/crc32"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// ProbeName names the probe to package probe.
const ProbeName = "cuda"

// Version differs between builds that would misread each other. It follows the
// numbering of sensors and reasons by itself; change its first word with the types below.
func Version() uint32 {
	parts := append(append([]string{"4"}, device.SensorStrings()...), device.ReasonStrings()...)
	return crc32.ChecksumIEEE([]byte(strings.Join(parts, " ")))
}

// Request asks for one read of some GPUs, by their NVML indexes.
type Request struct {
	GPUs []int
	// Links asks for each NVLink's own readings.
	Links bool
	// Alerts asks for an [Alert] on each later error of these GPUs.
	Alerts bool
	// Processes asks what is running on them.
	Processes bool
}

// Message holds one of the things that a probe says.
type Message struct {
	Hello    *Hello
	Attached *Attached
	Sample   *Sample
	Alert    *Alert
	// Working is sent during a slow read, to show that the driver is still answering.
	Working bool
}

// Hello says how many GPUs there are, or why NVML cannot be used.
type Hello struct {
	Version uint32
	GPUs    int
	Failure Failure
}

// Failure is why there are no readings. It is zero when there are.
type Failure struct {
	Reason device.Reason
	Detail string
}

// Attached names a GPU before its first sample.
type Attached struct {
	Identity device.Identity
	// Alerts says that the driver will announce this GPU's errors.
	Alerts bool
}

// Sample is one read of one GPU.
type Sample struct {
	Readings Readings
	Links    []device.Link
	Failure  Failure
	// Processes is nil unless it was asked for and the driver told.
	Processes *Processes
	// MIG says that the GPU is in MIG mode.
	MIG bool
	// Instances is the GPU's MIG instances. With Unsure, it may have others.
	Instances []Instance
	Unsure    bool
	// Hidden says that this process may not open the GPU, as under a job's device cgroup.
	Hidden bool
}

// Processes lists what runs on a GPU. A pid is the host's, and may be nonsense.
type Processes struct {
	// Listed is always true: gob would send a pointer to nothing as nil.
	Listed bool
	Uses   []Use
}

// Use is one process on a GPU. Memory is in bytes, and Busy is a share of the time or [Unknown].
type Use struct {
	PID          int32
	Memory, Busy float64
}

// Unknown is a share that the driver does not give.
const Unknown = -1

// Instance is one read of one MIG instance.
type Instance struct {
	Identity  device.Identity
	Readings  Readings
	Processes *Processes
}

// Readings is [device.Readings] in columns, which gob copies far faster than it walks structs.
type Readings struct {
	Sensors []uint8
	Values  []float64
	// Dated holds the few readings that have a start of their own.
	Dated device.Readings
}

// Pack puts readings in columns.
func Pack(readings device.Readings) Readings {
	packed := Readings{Sensors: make([]uint8, 0, len(readings)), Values: make([]float64, 0, len(readings))}
	for _, r := range readings {
		if r.Since.IsZero() {
			packed.Sensors, packed.Values = append(packed.Sensors, uint8(r.Sensor)), append(packed.Values, r.Value)
		} else {
			packed.Dated = append(packed.Dated, r)
		}
	}
	return packed
}

// Unpack returns the readings, with room for the few that the parent adds.
func (r *Readings) Unpack() device.Readings {
	readings := make(device.Readings, 0, len(r.Sensors)+len(r.Dated)+2)
	for i, sensor := range r.Sensors {
		readings.Add(device.Sensor(sensor), r.Values[i])
	}
	return append(readings, r.Dated...)
}

// Alert says that something has happened that is worth a read now.
type Alert struct {
	// DeviceID and Xid are set if the driver said what it was.
	DeviceID string
	Xid      uint64
	Instance device.GPUInstance
}
