package scraper

import (
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
)

type mb = metadata.MetricsBuilder

// pointContext holds the values shared by all data points of one device or link.
type pointContext struct {
	builder *mb
	at      pcommon.Timestamp
	id      string
	link    int64
}

// recorder records one sensor's value as a data point.
type recorder func(p pointContext, value float64)

// recorderTable is indexed by sensor.
type recorderTable [math.MaxUint8 + 1]recorder

func (r recorderTable) with(more *recorderTable) *recorderTable {
	for sensor, record := range more {
		if record != nil {
			r[sensor] = record
		}
	}
	return &r
}

func (r recorderTable) without(sensors ...device.Sensor) *recorderTable {
	for _, sensor := range sensors {
		r[sensor] = nil
	}
	return &r
}

type number interface{ int64 | float64 }

// The functions below turn mdatagen's Record methods into recorders. The digit in each name is the metric's number
// of attributes after hw.id.

func metric0[N number](record func(*mb, pcommon.Timestamp, N, string)) recorder {
	return func(p pointContext, value float64) { record(p.builder, p.at, N(value), p.id) }
}

func metric1[N number, A ~int](record func(*mb, pcommon.Timestamp, N, string, A), a A) recorder {
	return func(p pointContext, value float64) { record(p.builder, p.at, N(value), p.id, a) }
}

func metric2[N number, A, B ~int](record func(*mb, pcommon.Timestamp, N, string, A, B), a A, b B) recorder {
	return func(p pointContext, value float64) { record(p.builder, p.at, N(value), p.id, a, b) }
}

func linkMetric[A ~int](record func(*mb, pcommon.Timestamp, int64, string, int64, A), a A) recorder {
	return func(p pointContext, value float64) { record(p.builder, p.at, int64(value), p.id, p.link, a) }
}

// optionalAttributes collects the attributes that are set only when they have a value.
type optionalAttributes[Option any] []Option

func (o *optionalAttributes[Option]) add(value string, option func(string) Option) {
	if value != "" {
		*o = append(*o, option(value))
	}
}
