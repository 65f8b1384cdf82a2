package opencl

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// maxStuck limits the probes that a driver can trap, because each has loaded every vendor's compiler.
const maxStuck = 2

// answer is the outcome of one probe. With a problem, devices may still hold those of other platforms.
type answer struct {
	devices map[string]health.Observation
	problem health.Outage
}

func failed(reason device.Reason, detail string) answer {
	return answer{problem: health.Outage{Reason: reason, Detail: detail}}
}

// runProbe runs one probe to its end. No device is blamed for a hang or a crash, because any vendor's driver may have caused it.
func runProbe(ctx context.Context) answer {
	p, err := startProbe()
	if err != nil {
		return failed(device.ReasonNotRead, err.Error())
	}
	defer p.Wait()
	defer p.Kill()
	defer context.AfterFunc(ctx, p.Kill)()

	p.Send(&request)
	const firstStep = "starting"
	for step := firstStep; ; {
		switch message := p.Receive(); {
		case ctx.Err() != nil:
			return failed(device.ReasonNotRead, fmt.Sprintf("OpenCL %v, while %s: check the drivers with clinfo, or raise init_timeout", context.Cause(ctx), step))
		case message == nil && step == firstStep && !reader.Linked:
			return failed(device.ReasonNotRead, "the devicehealth executable and this collector have different versions: install them together")
		case message == nil:
			return failed(device.ReasonNotRead, fmt.Sprintf("the probe ended while %s (%s): check the drivers with clinfo", step, p.Exit().Detail))
		case message.Step != "":
			step = message.Step
		case message.Failure != "":
			return failed(device.ReasonDriverAbsent, printable.Text(message.Failure))
		default:
			return interpret(message.Platforms)
		}
	}
}

func startProbe() (probe.Probe[reader.Request, reader.Message], error) {
	if !reader.Linked && runtime.GOOS != "linux" {
		return nil, errors.New("OpenCL can be read on Linux and macOS only: take opencl out of backends")
	}
	path, err := probe.Executable("OpenCL", reader.Linked)
	if err != nil {
		return nil, err
	}
	process, err := probe.Start[reader.Request, reader.Message](probe.Command{Path: path, Name: reader.ProbeName, Group: reader.ProbeName, MaxStuck: maxStuck})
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
			a.problem = health.Outage{
				Reason: device.ReasonNotRead,
				Detail: fmt.Sprintf("the platform %q cannot list its devices (error %d): check it with clinfo", platform.Name, platform.Status),
			}
		}
	}
	return a
}
