package opencl

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// maxAbandoned bounds the probes that a driver can trap, each with every vendor's compiler loaded.
const maxAbandoned = 2

// answer is the outcome of one probe. With a problem, devices may still hold those of other platforms.
type answer struct {
	devices map[string]backend.Observation
	problem backend.Outage
}

func failed(reason device.Reason, detail string) answer {
	return answer{problem: backend.Outage{Reason: reason, Detail: detail}}
}

// ask runs one probe, and gives it a moment to be gone. No device is blamed for
// one that is lost, since the fault may be any vendor's.
func ask(ctx context.Context, timeout time.Duration) answer {
	process, err := startProbe()
	if err != nil {
		return failed(device.ReasonNotRead, err.Error())
	}
	defer process.Wait()
	defer process.Kill()
	process.Send(&request)
	for step, deadline := "starting", time.After(timeout); ; {
		select {
		case <-ctx.Done():
			return answer{}
		case <-deadline:
			return failed(device.ReasonNotRead, fmt.Sprintf("OpenCL did not answer in %v, while %s: check the drivers with clinfo, or raise init_timeout", timeout, step))
		case message, alive := <-process.Messages:
			switch {
			case !alive && step == "starting" && !reader.Linked:
				return failed(device.ReasonNotRead, "the devicehealth executable is of another version than this collector: install them together")
			case !alive:
				return failed(device.ReasonNotRead, fmt.Sprintf("the probe ended while %s (%s): check the drivers with clinfo", step, process.Exit().Detail))
			case message.Step != "":
				step = message.Step
			case message.Failure != "":
				return failed(device.ReasonDriverAbsent, printable.Text(message.Failure))
			default:
				return interpret(message.Platforms)
			}
		}
	}
}

func startProbe() (*probe.Process[reader.Request, reader.Message], error) {
	if !reader.Linked && runtime.GOOS != "linux" {
		return nil, errors.New("OpenCL can be read on Linux and macOS only: take opencl out of backends")
	}
	path, err := probe.Executable("OpenCL", reader.Linked)
	if err != nil {
		return nil, err
	}
	process, err := probe.Start[reader.Request, reader.Message](probe.Command{Path: path, Name: reader.ProbeName, MaxAbandoned: maxAbandoned})
	if err != nil {
		return nil, fmt.Errorf("the probe cannot be started: %w", err)
	}
	return process, nil
}

func interpret(platforms []reader.Platform) answer {
	a := answer{devices: devices(platforms)}
	switch {
	case len(platforms) == 0:
		return failed(device.ReasonDriverAbsent, "OpenCL has no platform: install a vendor's driver, which names itself in /etc/OpenCL/vendors")
	case len(a.devices) == 0:
		a = failed(device.ReasonDriverAbsent, "no OpenCL platform has a device: check with clinfo, as the collector's user, that it may open the GPUs")
	}
	for _, platform := range platforms {
		if platform.Status != 0 {
			a.problem = backend.Outage{
				Reason: device.ReasonNotRead,
				Detail: fmt.Sprintf("the platform %q cannot list its devices (error %d): check it with clinfo", platform.Name, platform.Status),
			}
		}
	}
	return a
}
