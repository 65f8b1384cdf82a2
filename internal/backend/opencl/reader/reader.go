// Package reader is the OpenCL backend's probe: the only code that calls OpenCL.
// Importing it lets the executable act as that probe.
//
// The probe takes one [Request] and exits. It hands values on as the bytes that
// the driver gave, so their meaning is all in the collector, whatever the probe's version.
package reader

import "github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"

// ProbeName names the probe to package probe.
const ProbeName = "opencl"

// A distribution's main function is generated, so init is the only way in.
func init() { probe.Serve(ProbeName, serve) }

// Property is a cl_device_info.
type Property uint32

// Request is what to ask of every device.
type Request struct {
	Properties []Property
	// ByExtension is asked only of a device that has the extension.
	ByExtension map[string][]Property
}

// Message is a step, or the last word: a failure or the platforms.
type Message struct {
	// Step is what the probe does next, so that a hang or a crash can be placed.
	Step      string
	Failure   string
	Platforms []Platform
}

// Platform is one driver and its devices.
type Platform struct {
	Name string
	// Status is the error code of a platform that could not list its devices, and else 0.
	Status  int32
	Devices []Device
}

// Device holds the properties that the driver answered for.
type Device map[Property][]byte

func serve(parent *probe.Parent[Request, Message]) {
	request := <-parent.Requests
	step := func(words string) { parent.Send(&Message{Step: words}) }
	step("loading the library")
	var last Message
	lib, err := open()
	if err == nil {
		last.Platforms, err = lib.survey(&request, step)
	}
	if err != nil {
		last.Failure = err.Error()
	}
	parent.Send(&last)
}
