package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// defaultTemperatureLimit is the core temperature limit, in Celsius, of a discrete GPU that reports no limit.
const defaultTemperatureLimit = 85

// heavyThermalPressure is the thermal pressure level at which a Mac is about to stop work.
const heavyThermalPressure = 3

// temperatureLimits lists the limits of each temperature. The first limit that the device reports is used.
var temperatureLimits = [...]struct {
	name   string
	sensor device.Sensor
	limits []device.Sensor
}{
	{"core", device.Temperature, []device.Sensor{device.TemperatureSlowdownLimit, device.TemperatureShutdownLimit}},
	{"hotspot", device.HotspotTemperature, []device.Sensor{device.HotspotTemperatureSlowdownLimit, device.HotspotTemperatureShutdownLimit}},
	{"memory", device.MemoryTemperature, []device.Sensor{device.MemoryTemperatureOperatingLimit, device.MemoryTemperatureSlowdownLimit, device.MemoryTemperatureShutdownLimit}},
}

func firstValue(readings device.Readings, sensors []device.Sensor) (float64, bool) {
	for _, sensor := range sensors {
		if value, ok := readings.Value(sensor); ok {
			return value, true
		}
	}
	return 0, false
}

func tooHot(name string, celsius float64) finding { return found("the %s is at %.0f C", name, celsius) }

func overheating(e *evidence) finding {
	pressure, known := e.Readings.Value(device.ThermalPressure)
	if pressure >= heavyThermalPressure {
		return found("the thermal pressure is %.0f", pressure)
	}
	hasCoreLimit := known
	for _, row := range temperatureLimits {
		celsius, ok := e.Readings.Value(row.sensor)
		if !ok {
			continue
		}
		known = true
		limit, hasLimit := firstValue(e.Readings, row.limits)
		hasCoreLimit = hasCoreLimit || (hasLimit && row.sensor == device.Temperature)
		if hasLimit && celsius >= limit {
			return tooHot(row.name, celsius)
		}
		if !hasLimit && row.sensor == device.MemoryTemperature && celsius >= e.limits.MemoryTemperature && slowedByHeat(e.Readings) {
			return tooHot(row.name, celsius)
		}
	}

	slowdown, hasSlowdown := e.Readings.Value(device.HardwareThermalSlowdown)
	margin, hasMargin := e.Readings.Value(device.TemperatureMargin)
	marginLimit, hasMarginLimit := e.Readings.Value(device.MarginSlowdownLimit)
	core, hasCore := e.Readings.Value(device.Temperature)
	usesDefault := e.Kind == device.KindGPU && !e.Integrated && !hasCoreLimit && !hasMarginLimit
	hot := slowdown > 0 || (hasMargin && hasMarginLimit && margin <= marginLimit) || (usesDefault && core > defaultTemperatureLimit)
	if hot && hasCore {
		return tooHot("core", core)
	}
	return finding{known: known || hasSlowdown || hasMargin, present: hot}
}

// slowedByHeat reports whether the driver shows that some temperature is at its operating limit. It does not say which.
func slowedByHeat(readings device.Readings) bool {
	slowdown, _ := readings.Value(device.SoftwareThermalSlowdown)
	margin, hasMargin := readings.Value(device.TemperatureMargin)
	limit, hasLimit := readings.Value(device.MemoryMarginOperatingLimit)
	return slowdown > 0 || (hasMargin && hasLimit && margin <= limit)
}

// lastingThermalSlowdown ignores an idle GPU, whose clock is low to save power.
func lastingThermalSlowdown(e *evidence) finding {
	slowdown, hasSlowdown := e.Readings.Value(device.SoftwareThermalSlowdown)
	if slowdown == 0 {
		return finding{known: hasSlowdown}
	}
	clock, hasClock := e.Readings.Value(device.GraphicsClock)
	maxClock, hasMaxClock := e.Readings.Value(device.GraphicsClockLimit)
	utilization, hasUtilization := e.Readings.Value(device.ComputeUtilization)
	if !hasClock || clock >= e.limits.ThermalSlowdownClock*maxClock || (hasUtilization && utilization == 0) {
		return finding{known: hasClock && hasMaxClock}
	}
	result := found("heat keeps the clock at %.0f of %.0f MHz", clock/1e6, maxClock/1e6)
	if e.lasted < e.limits.ThermalSlowdownFor {
		return result.withState(device.StateOK)
	}
	return result
}
