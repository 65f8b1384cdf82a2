package opencl

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/probe"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// maxStuck limits the number of probes that can be stuck in a driver, because each has loaded every vendor's compiler.
const maxStuck = 2

// probeResult is the result of one probe.
// If one platform has a problem, devices may still hold the devices of other platforms.
type probeResult struct {
	devices map[string]health.Observation
	problem health.Outage
}

func failedResult(reason device.Reason, detail string) probeResult {
	return probeResult{problem: health.Outage{Reason: reason, Detail: detail}}
}

// runProbe runs one probe until it exits.
// A hang or a crash is not attributed to any device, because any vendor's driver may have caused it.
func runProbe(ctx context.Context) probeResult {
	p, err := startProbe()
	if err != nil {
		return probeResult{problem: backend.NotRead(err).Outage}
	}
	defer p.Wait()
	defer p.Kill()
	defer context.AfterFunc(ctx, p.Kill)()

	p.Send(&Request)
	const firstStep = "starting"
	step := firstStep
	for {
		message := p.Receive()
		switch {
		case ctx.Err() != nil:
			return failedResult(device.ReasonNotRead, fmt.Sprintf("OpenCL %v, while %s: check the drivers with clinfo, or raise init_timeout", context.Cause(ctx), step))
		case message == nil && p.Exit().Limit != nil:
			return probeResult{problem: backend.NotRead(fmt.Errorf("the probe cannot run: %w", p.Exit().Limit)).Outage}
		case message == nil && step == firstStep && !reader.Linked:
			return failedResult(device.ReasonNotRead, "the devicehealth executable and this collector have different versions: install them together")
		case message == nil:
			return failedResult(device.ReasonNotRead, fmt.Sprintf("the probe ended while %s (%s): check the drivers with clinfo", step, p.Exit().Detail))
		case message.Step != "":
			step = message.Step
		case message.Failure != "":
			return failedResult(device.ReasonDriverAbsent, printable.Text(message.Failure))
		default:
			return resultFromPlatforms(message.Platforms)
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

func resultFromPlatforms(platforms []reader.Platform) probeResult {
	result := probeResult{devices: mergeDevices(platforms)}
	switch {
	case len(platforms) == 0:
		return failedResult(device.ReasonDriverAbsent, "OpenCL has no platform: install a vendor's driver, which registers itself in /etc/OpenCL/vendors")
	case len(result.devices) == 0:
		result = failedResult(device.ReasonDriverAbsent, "no OpenCL platform has a device: run clinfo as the collector's user to check that it may open the GPUs")
	}
	for _, platform := range platforms {
		if platform.Status != 0 {
			result.problem = health.Outage{
				Reason: device.ReasonNotRead,
				Detail: fmt.Sprintf("the platform %q cannot list its devices (error %d): check it with clinfo", platform.Name, platform.Status),
			}
		}
	}
	return result
}
