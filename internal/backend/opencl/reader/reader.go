// Package reader is the OpenCL backend's probe, which loads OpenCL and lists its devices.
// Importing it lets the executable run as that probe.
//
// The probe answers one [Request] and exits. It passes values on as the driver's raw bytes,
// so only the collector interprets them, and the probe's version does not matter.
package reader

import "github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"

// ProbeName is the name under which the probe is registered with package probe.
const ProbeName = "opencl"

// The main function of a Collector distribution is generated, so the probe has to start from init.
func init() { probe.Serve(ProbeName, serve) }

// Property is a cl_device_info.
type Property uint32

// Request lists the properties to read from every device.
type Request struct {
	Properties []Property
	// ByExtension lists properties that are read only from devices with that extension.
	ByExtension map[string][]Property
}

// Message is either a progress step or the final result, which is a failure or the platforms.
type Message struct {
	// Step is what the probe does next, so that the parent can report where it hung or crashed.
	Step      string
	Failure   string
	Platforms []Platform
}

// Platform is one driver and its devices.
type Platform struct {
	Name string
	// Status is the error code of a platform that could not list its devices, and otherwise 0.
	Status  int32
	Devices []Device
	// Handles has each device's cl_device_id, which is valid only in the probe that listed it.
	Handles []uintptr
}

// Device holds the properties that the driver reported.
type Device map[Property][]byte

func serve(parent *probe.Parent[Request, Message]) {
	request := <-parent.Requests
	reportStep := func(description string) { parent.Send(&Message{Step: description}) }
	platforms, err := ReadPlatforms(&request, reportStep)
	result := Message{Platforms: platforms}
	if err != nil {
		result.Failure = err.Error()
	}
	parent.Send(&result)
}
