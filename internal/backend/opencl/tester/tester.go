// Package tester is the probe that runs the kernels of the device test on one OpenCL device.
//
// It compares everything that it reads from the device with the right value. Every time
// comes from the host's clock, because the clock of a faulty device cannot be trusted.
package tester

import (
	"errors"
	"runtime"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
)

// ProbeName is the name under which the probe is registered with package probe.
const ProbeName = "opencl-test"

func init() { probe.Serve(ProbeName, serve) }

// Request asks for one thing. The first request is List, and the second is Open.
type Request struct {
	List    *reader.Request
	Open    *Device
	Measure Speed
	Verify  *Plan
}

// Device is the device to open.
type Device struct {
	Handle uintptr
	// BlockSize is the size of each allocation, in bytes. It is a multiple of [MinBlockSize].
	BlockSize uint64
	// NUMANode is where the host's memory is nearest to the device, or -1.
	NUMANode int
}

// Plan is how much memory and arithmetic to verify.
type Plan struct {
	Blocks int
	// AllPatterns adds the patterns that are the same at every address.
	AllPatterns bool
	ComputeFor  time.Duration
}

// Speed is a kind of throughput.
type Speed uint8

// The speeds. Compute is in operations per second, and the others are in bytes per second.
const (
	Compute Speed = iota
	Memory
	HostCopy
)

// Measurement is the best of the samples that fit in a few hundredths of a second.
type Measurement struct {
	Value float64
	// HostBusy is true if the probe had to wait for a processor for much of that time.
	HostBusy bool
}

// Message is either a step or the answer to a request.
type Message struct {
	// Step is what the probe does next. No step takes long on a healthy device.
	Step string
	// Failure is why the request failed. Wrong is true if that is a wrong value from the device.
	Failure     string
	Wrong       bool
	Platforms   []reader.Platform
	Measurement Measurement
}

// wrongValue is the error for a value that differs from the right one.
type wrongValue struct{ error }

func serve(parent *probe.Parent[Request, Message]) {
	// The choice of a NUMA node belongs to a thread.
	runtime.LockOSThread()
	s := &session{reportStep: func(step string) { parent.Send(&Message{Step: step}) }}
	for request := range parent.Requests {
		var answer Message
		var err error
		switch {
		case request.List != nil:
			answer.Platforms, err = reader.ReadPlatforms(request.List, s.reportStep)
		case request.Open != nil:
			err = s.open(request.Open)
		case request.Verify != nil:
			err = s.verify(request.Verify)
		default:
			answer.Measurement, err = s.measure(request.Measure)
		}
		if err != nil {
			answer.Failure = err.Error()
			_, answer.Wrong = errors.AsType[wrongValue](err)
		}
		parent.Send(&answer)
	}
}
