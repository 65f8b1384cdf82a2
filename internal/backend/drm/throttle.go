package drm

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// throttleCauses is a set of reasons for lowered clocks.
type throttleCauses uint8

const (
	// powerLimit means that the firmware enforces a power or current limit, which is normal at full load.
	powerLimit throttleCauses = 1 << iota
	// thermalLimit means that the firmware enforces a temperature limit.
	thermalLimit
	// externalAlarm means that the hardware lowers the clocks on a signal from outside the GPU: PROCHOT or
	// a hot voltage regulator.
	externalAlarm
)

func (c throttleCauses) addTo(readings *device.Readings) {
	flag := func(cause throttleCauses) float64 { return float64(min(c&cause, 1)) }
	readings.Add(device.PowerCap, flag(powerLimit))
	readings.Add(device.SoftwareThermalSlowdown, flag(thermalLimit))
	readings.Add(device.HardwareSlowdown, flag(externalAlarm))
	readings.Add(device.PowerThrottling, flag(powerLimit))
	readings.Add(device.ThermalThrottling, max(flag(thermalLimit), 2*flag(externalAlarm)))
}

var intelThrottleReasons = []struct {
	name  string
	cause throttleCauses
}{
	{"pl1", powerLimit},
	{"pl2", powerLimit},
	{"pl4", powerLimit},
	{"vr_tdc", powerLimit},
	{"thermal", thermalLimit},
	{"ratl", thermalLimit},
	{"prochot", externalAlarm},
	{"vr_thermalert", externalAlarm},
}

// intelThrottleFiles reads Intel's throttle files. The file of each reason is read only while the status file holds 1.
type intelThrottleFiles struct {
	status, prefix string
}

func (t *intelThrottleFiles) read(files *fileReader, to *device.Readings) {
	status, ok := parseNumber(files.Read(t.status))
	if !ok {
		return
	}
	var found throttleCauses
	if status == 1 {
		for _, flag := range intelThrottleReasons {
			if set, _ := parseNumber(files.Read(t.prefix + flag.name)); set == 1 {
				found |= flag.cause
			}
		}
	}
	// If the GPU is throttled for an unknown reason, report nothing instead of "not throttled".
	if status == 0 || found != 0 {
		found.addTo(to)
	}
}
