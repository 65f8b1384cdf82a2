package check

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
)

func reads(b client.Backend, kind device.Kind) bool {
	description := backends.Describe(b.Name)
	return description != nil && slices.Contains(description.Kinds, kind)
}

// unreadableBackends returns a finding for each backend that may have devices of a kind but cannot list them.
func (c *Criteria) unreadableBackends(host *client.Devices, kind device.Kind) (findings []Finding) {
	for _, b := range host.Backends {
		switch {
		case !reads(b, kind):
		case b.Down():
			findings = append(findings, c.downBackend(b))
		case b.Starting && host.Problem(client.ProblemSlowDriver) != nil:
			findings = append(findings, findingf(Unknown, "the %s backend has not read every GPU yet, because the driver is slow: wait, or give a direct read a longer --timeout", b.Name))
		case b.Starting:
			findings = append(findings, findingf(Unknown, "the %s backend has not finished starting", b.Name))
		}
	}
	return findings
}

// failedDrivers returns a finding for each GPU driver on which no job can run.
func (c *Criteria) failedDrivers(host *client.Devices) []Finding {
	return slices.DeleteFunc(c.unreadableBackends(host, device.KindGPU), func(f Finding) bool { return f.Outcome != Unfit })
}

func (c *Criteria) downBackend(b client.Backend) Finding {
	f := findingf(Unknown, "the %s backend is down: %s", b.Name, b.Why())
	if c.driverFailed(b) {
		f = findingf(Unfit, "%s%s", DriverFailed, b.Why())
	}
	f.Fault.Reason = b.Problem
	return f
}

// driverFailed reports whether a backend is down for a reason that also stops jobs.
func (c *Criteria) driverFailed(b client.Backend) bool {
	switch b.Problem {
	case device.ReasonDriverMismatch:
		return true
	case device.ReasonVanished, device.ReasonUnresponsive:
		return b.Cards > 0
	case device.ReasonDriverAbsent:
		// If the kernel module is loaded, a container or a sandbox may only lack the library or the device files.
		return b.Cards > 0 && (!b.ModuleLoaded || c.ReadOnHost)
	case device.ReasonAccessLost:
		return b.Cards > 0 && c.ReadOnHost
	default:
		return false
	}
}
