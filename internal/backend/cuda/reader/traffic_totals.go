//go:build linux && cgo

package reader

import (
	"math"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// trafficTotals holds the total bytes of each kind of traffic for which the driver gives only a rate.
type trafficTotals map[device.Sensor]device.Reading

// add returns the new total. A sensor's first call sets its start time to from.
func (t *trafficTotals) add(sensor device.Sensor, bytes float64, from time.Time) device.Reading {
	total, started := (*t)[sensor]
	if !started {
		total = device.Reading{Sensor: sensor, Since: from}
	}
	total.Value += math.Round(bytes)
	if *t == nil {
		*t = trafficTotals{}
	}
	(*t)[sensor] = total
	return total
}
