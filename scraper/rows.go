package scraper

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

type mb = metadata.MetricsBuilder

// point is what the readings of one device or link have in common.
type point struct {
	builder *mb
	at      pcommon.Timestamp
	id      string
	link    int64
}

// row records one sensor's value as a data point.
type row func(p point, value float64)

// rows is by sensor.
type rows [math.MaxUint8 + 1]row

func (r rows) and(more *rows) *rows {
	for sensor, record := range more {
		if record != nil {
			r[sensor] = record
		}
	}
	return &r
}

func (r rows) without(sensors ...device.Sensor) *rows {
	for _, sensor := range sensors {
		r[sensor] = nil
	}
	return &r
}

type number interface{ int64 | float64 }

// The functions below make rows of mdatagen's methods, by their number of
// attributes after hw.id.

func to[N number](record func(*mb, pcommon.Timestamp, N, string)) row {
	return func(p point, value float64) { record(p.builder, p.at, N(value), p.id) }
}

func to1[N number, A ~int](record func(*mb, pcommon.Timestamp, N, string, A), a A) row {
	return func(p point, value float64) { record(p.builder, p.at, N(value), p.id, a) }
}

func to2[N number, A, B ~int](record func(*mb, pcommon.Timestamp, N, string, A, B), a A, b B) row {
	return func(p point, value float64) { record(p.builder, p.at, N(value), p.id, a, b) }
}

func toLink[A ~int](record func(*mb, pcommon.Timestamp, int64, string, int64, A), a A) row {
	return func(p point, value float64) { record(p.builder, p.at, int64(value), p.id, p.link, a) }
}

// optional holds the attributes that are there only when they are known.
type optional[Option any] []Option

func (o *optional[Option]) add(value string, option func(string) Option) {
	if value != "" {
		*o = append(*o, option(value))
	}
}
