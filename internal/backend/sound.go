package backend

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// Sound returns a reading that others may be derived from. A backend passes an
// implausible one on, for health to count, and must not hide it in a plausible sum.
func Sound(readings device.Readings, sensor device.Sensor) (float64, bool) {
	value, ok := readings.Value(sensor)
	return value, ok && sensor.Plausible(value)
}
