package display

import (
	"cmp"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
)

// metricsRow holds the values of one device from a batch of metrics. A missing number is nil.
type metricsRow struct {
	id, index, name         string
	status, verdict, reason string
	score, utilization      *float64
	memoryUsed, memoryTotal *float64
	celsius, watts, hertz   *float64
}

func (r *metricsRow) addPoint(metric string, attributes pcommon.Map, value float64) {
	is := func(key, want string) bool { return attribute(attributes, key) == want }
	switch metric {
	case "device_health.info":
		r.name = cmp.Or(attribute(attributes, "hw.name"), attribute(attributes, "hw.model"))
		r.index = attribute(attributes, "device_health.index")
	case "device_health.score":
		r.score = &value
	case "device_health.status":
		r.status = cmp.Or(r.status, textIfOne(value, attribute(attributes, metric)))
	case "hw.status":
		r.verdict = cmp.Or(textIfOne(value, attribute(attributes, "hw.state")), r.verdict, "unknown")
	case "device_health.verdict":
		r.reason = " (" + attribute(attributes, "device_health.reason") + ")"
	case "system.cpu.utilization", "process.cpu.utilization", "hw.gpu.utilization":
		if !is("hw.gpu.task", "encoder") && !is("hw.gpu.task", "decoder") {
			r.utilization = new(value + *cmp.Or(r.utilization, new(0.0)))
		}
	case "hw.gpu.memory.usage", "system.memory.usage", "process.memory.usage":
		if !is("system.memory.state", "free") {
			r.memoryUsed = &value
		}
	case "hw.gpu.memory.limit", "system.memory.limit":
		r.memoryTotal = &value
	case "hw.temperature":
		if is("hw.sensor_location", "core") {
			r.celsius = &value
		}
	case "hw.power":
		r.watts = &value
	case "hw.cpu.speed", "device_health.gpu.clock":
		if !is("device_health.clock.domain", "memory") {
			r.hertz = &value
		}
	}
}

func textIfOne(flag float64, text string) string {
	if flag == 1 {
		return text
	}
	return ""
}

func (r *metricsRow) cells() []cell {
	return plainCells(r.id, r.index, r.name, formatNumber("%.3f", r.score, 1), r.status, r.verdict+r.reason, formatPercent(r.utilization),
		formatMemory(r.memoryUsed, r.memoryTotal), formatNumber("%.0f C", r.celsius, 1), formatNumber("%.0f W", r.watts, 1), formatNumber("%.0f MHz", r.hertz, 1e-6))
}

// metricsTable returns a table with one row for each device in a batch of metrics.
func metricsTable(metrics pmetric.Metrics) string {
	rows := map[string]*metricsRow{}
	var heading string
	for _, resource := range metrics.ResourceMetrics().All() {
		resourceAttributes := resource.Resource().Attributes()
		for metric, point := range points.All(resource) {
			id := attribute(point.Attributes(), "hw.id")
			if id == "" {
				continue
			}
			if rows[id] == nil {
				rows[id] = &metricsRow{id: id, name: attribute(resourceAttributes, "process.executable.name")}
				heading = formatTime(point.Timestamp()) + simulatedLabel(resource.Resource()) + "  " + attribute(resourceAttributes, "host.name")
			}
			rows[id].addPoint(metric.Name(), point.Attributes(), points.Value(point))
		}
	}
	if len(rows) == 0 {
		return ""
	}
	devices := table{plainCells("DEVICE", "INDEX", "NAME", "SCORE", "STATUS", "VERDICT", "BUSY", "MEMORY", "TEMP", "POWER", "CLOCK")}
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		devices = append(devices, rows[id].cells())
	}
	return heading + "\n" + devices.render(false) + "\n"
}
