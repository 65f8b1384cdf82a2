package display

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

// row is one device. A number that it lacks is shown as a dash.
type row struct {
	id, name, status, state, reason                 string
	score, busy, used, total, celsius, watts, hertz *float64
}

func (r *row) take(metric string, attributes pcommon.Map, value float64) {
	is := func(key, want string) bool { return attribute(attributes, key) == want }
	switch metric {
	case "device_health.info":
		r.name = attribute(attributes, "hw.model")
	case "device_health.score":
		r.score = &value
	case "device_health.status":
		r.status = cmp.Or(r.status, ifSet(value, attribute(attributes, metric)))
	case "hw.status":
		r.state = cmp.Or(ifSet(value, attribute(attributes, "hw.state")), r.state, "unknown")
	case "device_health.verdict":
		r.reason = " (" + attribute(attributes, "device_health.reason") + ")"
	case "system.cpu.utilization", "process.cpu.utilization", "hw.gpu.utilization":
		if !is("hw.gpu.task", "encoder") && !is("hw.gpu.task", "decoder") {
			r.busy = new(value + *cmp.Or(r.busy, new(0.0)))
		}
	case "hw.gpu.memory.usage", "system.memory.usage", "process.memory.usage":
		if !is("system.memory.state", "free") {
			r.used = &value
		}
	case "hw.gpu.memory.limit", "system.memory.limit":
		r.total = &value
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

func ifSet(flag float64, text string) string {
	if flag == 1 {
		return text
	}
	return ""
}

func (r *row) cells() []Cell {
	return Cells(r.id, r.name, number("%.3f", r.score, 1), r.status, r.state+r.reason, number("%.0f%%", r.busy, 100),
		memory(r.used, r.total), number("%.0f C", r.celsius, 1), number("%.0f W", r.watts, 1), number("%.0f MHz", r.hertz, 1e-6))
}

func memory(used, total *float64) string {
	if used != nil && total != nil {
		return fmt.Sprintf("%.1f of %.1f GiB", *used/(1<<30), *total/(1<<30))
	}
	return number("%.2f GiB", used, 1.0/(1<<30))
}

func number(format string, value *float64, scale float64) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprintf(format, *value*scale)
}

func table(metrics pmetric.Metrics) string {
	rows := map[string]*row{}
	var heading string
	for _, resource := range metrics.ResourceMetrics().All() {
		about := resource.Resource().Attributes()
		for metric, point := range Points(resource) {
			id := attribute(point.Attributes(), "hw.id")
			if id == "" {
				continue
			}
			if rows[id] == nil {
				rows[id] = &row{id: id, name: attribute(about, "process.executable.name")}
				heading = clock(point.Timestamp()) + label(resource.Resource()) + "  " + attribute(about, "host.name")
			}
			rows[id].take(metric.Name(), point.Attributes(), Value(point))
		}
	}
	if len(rows) == 0 {
		return ""
	}
	grid := Grid{Cells("DEVICE", "NAME", "SCORE", "STATUS", "VERDICT", "BUSY", "MEMORY", "TEMP", "POWER", "CLOCK")}
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		grid = append(grid, rows[id].cells())
	}
	return heading + "\n" + grid.Render(false) + "\n"
}
