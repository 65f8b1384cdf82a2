// Package points reads the data points of metrics.
package points

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pmetric"
)

// All yields every gauge and sum point of a resource, with its metric.
func All(resource pmetric.ResourceMetrics) iter.Seq2[pmetric.Metric, pmetric.NumberDataPoint] {
	return func(yield func(pmetric.Metric, pmetric.NumberDataPoint) bool) {
		for _, scope := range resource.ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				for _, point := range numberPoints(metric).All() {
					if !yield(metric, point) {
						return
					}
				}
			}
		}
	}
}

func numberPoints(metric pmetric.Metric) pmetric.NumberDataPointSlice {
	switch metric.Type() {
	case pmetric.MetricTypeGauge:
		return metric.Gauge().DataPoints()
	case pmetric.MetricTypeSum:
		return metric.Sum().DataPoints()
	default:
		return pmetric.NewNumberDataPointSlice()
	}
}

// Value returns a point's integer or floating-point value as a float64.
func Value(point pmetric.NumberDataPoint) float64 {
	if point.ValueType() == pmetric.NumberDataPointValueTypeInt {
		return float64(point.IntValue())
	}
	return point.DoubleValue()
}
