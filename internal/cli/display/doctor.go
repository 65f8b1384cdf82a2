package display

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
)

// fixesByReason has the fix for each reason whose message may not include one.
var fixesByReason = map[device.Reason]string{
	device.ReasonDriverAbsent:   "install and load the driver; in a container, request the GPUs from the container runtime",
	device.ReasonDriverMismatch: "reload the driver's kernel modules, or reboot",
	device.ReasonAccessLost:     "check this user's access to the device files; if a container has lost access, restart it",
	device.ReasonPaused:         "run devicehealth resume, or wait for the pause to end",
	device.ReasonUnresponsive:   "check the kernel log; if the problem continues, reset the device or reboot",
	device.ReasonSilent:         "check the kernel log, then reset the device or reboot",
	device.ReasonLost:           "reboot; if it happens again, inspect the card and its power supply",
	device.ReasonVanished:       "check the kernel log to find why the driver no longer lists the device",
}

const (
	kernelLogImpact = "cannot detect machine checks, out-of-memory kills, or errors from before the collector started"
	kernelLogFix    = "run as root or with CAP_SYSLOG; in a container, also add the device /dev/kmsg"
	kubeletFix      = "mount the kubelet's pod-resources directory and run as root, or set workloads: {kubelet: {enabled: false}}"
)

// sensorGroup is a kind of sensor that doctor reports. It is present if the device has any of its sensors.
type sensorGroup struct {
	name    string
	sensors []device.Sensor
}

var driverErrors = sensorGroup{"driver errors", []device.Sensor{device.DriverErrors, device.Restarts}}

var processorGroups = []sensorGroup{
	{"utilization", []device.Sensor{device.ComputeUtilization}},
	{"memory", []device.Sensor{device.MemoryUsed, device.SharedMemoryUsed}},
	{"temperature", []device.Sensor{device.Temperature, device.HotspotTemperature, device.ThermalPressure}},
	{"clocks", []device.Sensor{device.GraphicsClock, device.CPUClock}},
}

var sensorGroups = map[device.Kind][]sensorGroup{
	device.KindCPU: processorGroups,
	device.KindGPU: slices.Concat(processorGroups, []sensorGroup{
		{"power", []device.Sensor{device.PowerDraw, device.Energy}},
		{"throttling", []device.Sensor{device.ThermalThrottling, device.PowerThrottling}},
		{"fan", []device.Sensor{device.FanSpeed, device.FanRPM}},
		{"PCIe", []device.Sensor{device.PCIeWidth}},
		{"ECC", []device.Sensor{device.UncorrectedErrors}},
		driverErrors,
	}),
	device.KindSwitch: {driverErrors},
	device.KindPort: {
		{"state", []device.Sensor{device.PortLinkUp}},
		{"rate", []device.Sensor{device.PortRate}},
		{"traffic", []device.Sensor{device.PortReceive, device.PortReceivePackets}},
		{"link downs", []device.Sensor{device.PortLinkDowns}},
		{"recoveries", []device.Sensor{device.PortRecoveries}},
		{"symbol errors", []device.Sensor{device.PortSymbolErrors}},
		{"integrity errors", []device.Sensor{device.PortIntegrityErrors}},
		{"overruns", []device.Sensor{device.PortBufferOverruns}},
	},
}

// isOutage reports whether a backend is down in a way that matters. An unreadable kernel log does not matter on a
// host with no GPU: few users may read it, and few need it there.
func isOutage(host *client.Devices, b *client.Backend) bool {
	hasGPU := slices.ContainsFunc(host.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindGPU })
	return b.Down() && (b.Name != device.BackendKernelLog || hasGPU)
}

func backendRow(host *client.Devices, b *client.Backend) []cell {
	state := cell{text: "up", color: green}
	detail := b.Why()
	switch {
	case b.Starting:
		state = cell{text: "starting", color: yellow}
		detail = "has not listed its devices yet"
	case !b.Present:
		state = cell{text: "absent"}
		// A detail with no problem lists the devices that are not in use.
		if detail == "" || b.Problem != device.ReasonNone {
			detail = strings.TrimSuffix("no device of this kind on this host; "+detail, "; ")
		}
	case isOutage(host, b):
		state = cell{text: "down", color: red}
	case b.Down():
		state = cell{text: "down", color: yellow}
	}
	if b.Name == device.BackendKernelLog && b.Down() {
		detail = cmp.Or(detail, kernelLogImpact)
	}
	return []cell{{text: b.Name.String()}, state, {text: detail}}
}

// Doctor returns the output of the doctor command: what can be read on a host, what cannot, and how
// to fix that. allReadable is false if a backend or a device that should be readable is not.
func Doctor(host *client.Devices, color bool) (text string, allReadable bool) {
	backends := table{plainCells("BACKEND", "STATE", "DETAIL")}
	devices := table{plainCells("DEVICE", "READ", "NOT READ")}
	fixes := table{plainCells("PROBLEM WITH", "HOW TO FIX")}
	addFix := func(subject, fix string) {
		if fix != "" {
			fixes = append(fixes, plainCells(subject, fix))
		}
	}

	allReadable = true
	for i := range host.Backends {
		b := &host.Backends[i]
		backends = append(backends, backendRow(host, b))
		if b.Starting || isOutage(host, b) {
			allReadable = false
		}
		if b.Down() {
			addFix(b.Name.String(), backendFix(b))
		}
	}
	for i := range host.Devices {
		s := &host.Devices[i]
		name := check.DeviceName(&s.Identity)
		switch {
		case s.Kind == device.KindProcess:
		case s.Availability == device.AvailabilityOnline:
			present, missing := sensorGroupsOf(s)
			devices = append(devices, plainCells(name, strings.Join(present, ", "), strings.Join(missing, ", ")))
		case s.Fault.Reason == device.ReasonSuspended:
			devices = append(devices, plainCells(name, "", s.Message))
		default:
			allReadable = false
			devices = append(devices, []cell{{text: name}, {}, {text: s.Message, color: red}})
			// If the whole backend is down, the fix for the backend covers its devices.
			if !slices.ContainsFunc(host.Backends, func(b client.Backend) bool { return b.Name == s.Backend && b.Down() }) {
				addFix(name, fixesByReason[s.Fault.Reason])
			}
		}
	}
	for _, p := range host.Problems {
		addFix(p.Subject, p.Detail)
	}
	return renderTables(color, backends, devices, fixes), allReadable
}

func backendFix(b *client.Backend) string {
	switch {
	case b.Name == device.BackendKernelLog:
		return kernelLogFix
	case b.Name == device.BackendKubelet:
		return kubeletFix
	case b.Problem == device.ReasonDriverAbsent:
		// The backend's detail already says what to install, which differs between backends.
		return ""
	}
	return fixesByReason[b.Problem]
}

func sensorGroupsOf(s *device.Snapshot) (present, missing []string) {
	if s.Kind == device.KindSwitch {
		present = append(present, "presence")
	}
	if _, ok := s.Readings.Value(device.OpenCLAvailable); ok {
		present = append(present, "OpenCL")
	}
	for _, group := range sensorGroups[s.Kind] {
		if slices.ContainsFunc(s.Readings, func(r device.Reading) bool { return slices.Contains(group.sensors, r.Sensor) }) {
			present = append(present, group.name)
		} else {
			missing = append(missing, group.name)
		}
	}
	return present, missing
}
