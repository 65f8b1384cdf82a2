package drm

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// causes is a set of reasons for lowered clocks.
type causes uint8

const (
	// powerLimit is the firmware keeping to a limit of power or current, which is normal at full load.
	powerLimit causes = 1 << iota
	// heatLimit is the firmware keeping to a temperature.
	heatLimit
	// alarm is a signal from outside the GPU, PROCHOT or a hot voltage regulator, on which the hardware cuts the clocks.
	alarm
)

func (c causes) addTo(readings *device.Readings) {
	flag := func(cause causes) float64 { return float64(min(c&cause, 1)) }
	readings.Add(device.PowerCap, flag(powerLimit))
	readings.Add(device.SoftwareThermalSlowdown, flag(heatLimit))
	readings.Add(device.HardwareSlowdown, flag(alarm))
	readings.Add(device.PowerThrottling, flag(powerLimit))
	readings.Add(device.ThermalThrottling, max(flag(heatLimit), 2*flag(alarm)))
}

var intelFlags = []struct {
	name  string
	cause causes
}{
	{"pl1", powerLimit},
	{"pl2", powerLimit},
	{"pl4", powerLimit},
	{"vr_tdc", powerLimit},
	{"thermal", heatLimit},
	{"ratl", heatLimit},
	{"prochot", alarm},
	{"vr_thermalert", alarm},
}

// throttleFlags is Intel's file for each reason, which are read only when the status says that there is one.
type throttleFlags struct {
	status, prefix string
}

func (t *throttleFlags) read(files *files, to *device.Readings) {
	status, ok := number(files.Read(t.status))
	if !ok {
		return
	}
	var found causes
	if status == 1 {
		for _, flag := range intelFlags {
			if set, _ := number(files.Read(t.prefix + flag.name)); set == 1 {
				found |= flag.cause
			}
		}
	}
	// Throttling for a reason that cannot be read is not the absence of it.
	if status == 0 || found != 0 {
		found.addTo(to)
	}
}
