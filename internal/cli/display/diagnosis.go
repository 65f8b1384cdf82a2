package display

import (
	"cmp"
	"slices"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// mends has what to do about a reason, where the words that come with it may not say.
var mends = map[device.Reason]string{
	device.ReasonDriverAbsent:   "install and load the driver; in a container, ask the runtime for the GPUs",
	device.ReasonDriverMismatch: "reload the driver's kernel modules, or reboot",
	device.ReasonAccessLost:     "check this user's access to the device files; restart a container that has lost it",
	device.ReasonPaused:         "run devicehealth resume, or wait for the pause to end",
	device.ReasonUnresponsive:   "look in the kernel log; if it lasts, reset the GPU or reboot",
	device.ReasonSilent:         "look in the kernel log, and reset the GPU or reboot",
	device.ReasonLost:           "reboot, and have the card and its power checked if it comes again",
	device.ReasonVanished:       "look in the kernel log for why the driver does not list it",
}

const (
	kernelLogLoss = "errors from before the start, machine checks and out-of-memory kills go unseen"
	kernelLogMend = "run as root or with CAP_SYSLOG; in a container, also add the device /dev/kmsg"
	kubeletMend   = "mount the kubelet's pod-resources directory and run as root, or set workloads: {kubelet: {enabled: false}}"
)

// sensorGroups is what a device is expected to give. Any one of a group's sensors will do.
var sensorGroups = []struct {
	name    string
	onCPU   bool
	sensors []device.Sensor
}{
	{"utilization", true, []device.Sensor{device.ComputeUtilization}},
	{"memory", true, []device.Sensor{device.MemoryUsed, device.SharedMemoryUsed}},
	{"temperature", true, []device.Sensor{device.Temperature, device.HotspotTemperature, device.ThermalPressure}},
	{"clocks", true, []device.Sensor{device.GraphicsClock, device.CPUClock}},
	{"power", false, []device.Sensor{device.PowerDraw, device.Energy}},
	{"throttling", false, []device.Sensor{device.ThermalThrottling, device.PowerThrottling}},
	{"fan", false, []device.Sensor{device.FanSpeed, device.FanRPM}},
	{"PCIe", false, []device.Sensor{device.PCIeWidth}},
	{"ECC", false, []device.Sensor{device.UncorrectedErrors}},
	{"driver errors", false, []device.Sensor{device.DriverErrors, device.Restarts}},
}

// blind passes over the kernel log of a host with no GPU, which few users may read and fewer miss.
func blind(host *client.Devices, b *client.Backend) bool {
	hasGPU := slices.ContainsFunc(host.Devices, func(s device.Snapshot) bool { return s.Kind == device.KindGPU })
	return b.Down() && (b.Name != device.BackendKernelLog || hasGPU)
}

func backendRow(host *client.Devices, b *client.Backend) []Cell {
	state, detail := Cell{"up", Good}, b.Why()
	switch {
	case b.Starting:
		state, detail = Cell{"starting", Doubtful}, "it has yet to list its devices"
	case !b.Present:
		state = Cell{"absent", Plain}
		detail = strings.TrimSuffix("no such device here; "+detail, "; ")
	case blind(host, b):
		state = Cell{"down", Bad}
	case b.Down():
		state = Cell{"down", Doubtful}
	}
	if b.Name == device.BackendKernelLog && b.Down() {
		detail = cmp.Or(detail, kernelLogLoss)
	}
	return []Cell{{Text: b.Name.String()}, state, {Text: detail}}
}

// Diagnosis says what can be read on a host, what cannot, and the mends. It is
// sound unless a backend or a device that should be seen is not.
func Diagnosis(host *client.Devices, colour bool) (text string, sound bool) {
	backends, devices, todo := Grid{Cells("BACKEND", "STATE", "DETAIL")}, Grid{Cells("DEVICE", "READ", "NOT READ")}, Grid{Cells("FOR", "MEND")}
	sound = true
	mend := func(what, how string) {
		if how != "" {
			todo = append(todo, Cells(what, how))
		}
	}
	for i := range host.Backends {
		b := &host.Backends[i]
		backends, sound = append(backends, backendRow(host, b)), sound && !b.Starting && !blind(host, b)
		if b.Down() {
			mend(b.Name.String(), backendMend(b))
		}
	}
	for i := range host.Devices {
		switch s := &host.Devices[i]; {
		case s.Kind == device.KindProcess:
		case s.Availability == device.AvailabilityOnline:
			has, lacks := sensorsOf(s)
			devices = append(devices, Cells(s.ID, strings.Join(has, ", "), strings.Join(lacks, ", ")))
		case s.Fault.Reason == device.ReasonSuspended:
			devices = append(devices, Cells(s.ID, "", s.Message))
		default:
			devices, sound = append(devices, []Cell{{Text: s.ID}, {}, {s.Message, Bad}}), false
			if !slices.ContainsFunc(host.Backends, func(b client.Backend) bool { return b.Name == s.Backend && b.Down() }) {
				mend(s.ID, mends[s.Fault.Reason])
			}
		}
	}
	return render(colour, backends, devices, todo), sound
}

func backendMend(b *client.Backend) string {
	switch {
	case b.Name == device.BackendKernelLog:
		return kernelLogMend
	case b.Name == device.BackendKubelet:
		return kubeletMend
	case b.Problem == device.ReasonDriverAbsent && b.Name != device.BackendCUDA:
		// Its own words say what it lacks, which may be another operating system.
		return ""
	}
	return mends[b.Problem]
}

func sensorsOf(s *device.Snapshot) (has, lacks []string) {
	if _, ok := s.Readings.Value(device.OpenCLAvailable); ok {
		has = append(has, "OpenCL")
	}
	for _, group := range sensorGroups {
		if s.Kind == device.KindCPU && !group.onCPU {
			continue
		}
		if slices.ContainsFunc(s.Readings, func(r device.Reading) bool { return slices.Contains(group.sensors, r.Sensor) }) {
			has = append(has, group.name)
		} else {
			lacks = append(lacks, group.name)
		}
	}
	return has, lacks
}
