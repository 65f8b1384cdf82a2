// Package measure has the measurements that the tests and gpu-check share. The collector does not import it.
package measure

import (
	"maps"
	"slices"
	"strings"
)

// SeriesName joins a metric name and its attribute values, sorted by attribute key: "hw.status{ok,gpu}".
func SeriesName(metric string, attributes map[string]string) string {
	if len(attributes) == 0 {
		return metric
	}
	var values []string
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		values = append(values, attributes[key])
	}
	return metric + "{" + strings.Join(values, ",") + "}"
}
