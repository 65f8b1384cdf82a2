package backend

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// PlausibleValue returns a reading that other readings may be derived from. A backend reports an
// implausible reading as it is, so that health counts it, and must not hide it in a plausible sum.
func PlausibleValue(readings device.Readings, sensor device.Sensor) (float64, bool) {
	value, ok := readings.Value(sensor)
	return value, ok && sensor.Plausible(value)
}
