//go:build linux

package main

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
)

const maxRequest = 16 << 20

// report is what one collection says of one device, and of the processes on it.
type report struct {
	time time.Time
	// values has the series as package smi names them, and info the attributes of device_health.info.
	values map[string]float64
	info   map[string]string
	// counters has those of the series that only grow.
	counters map[string]bool
	batch    pmetric.Metrics
}

// inbox takes metrics over OTLP/HTTP.
type inbox struct {
	mu      sync.Mutex
	reports map[string][]report
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRequest))
	var batch pmetric.Metrics
	if err == nil {
		batch, err = (&pmetric.ProtoUnmarshaler{}).UnmarshalMetrics(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reports := split(batch)
	in.mu.Lock()
	defer in.mu.Unlock()
	for id, r := range reports {
		in.reports[id] = append(in.reports[id], r)
	}
}

// split gives the points to their devices. Those of the host go to "".
func split(batch pmetric.Metrics) map[string]report {
	reports := map[string]report{}
	for _, resource := range batch.ResourceMetrics().All() {
		// The others name a process's program, container and job, and the batch may be sent on.
		resource.Resource().Attributes().RemoveIf(func(key string, _ pcommon.Value) bool { return key != "process.pid" })
		for metric, point := range display.Points(resource) {
			attributes := map[string]string{}
			for _, set := range []pcommon.Map{resource.Resource().Attributes(), point.Attributes()} {
				for key, value := range set.All() {
					attributes[key] = value.AsString()
				}
			}
			id := attributes["hw.id"]
			delete(attributes, "hw.id")
			r, seen := reports[id]
			if !seen {
				r = report{time: point.Timestamp().AsTime(), values: map[string]float64{}, counters: map[string]bool{}, batch: batch}
			}
			if metric.Name() == "device_health.info" {
				r.info = attributes
			}
			series := metric.Name() + braced(attributes)
			r.values[series], r.counters[series] = display.Value(point), metric.Type() == pmetric.MetricTypeSum && metric.Sum().IsMonotonic()
			reports[id] = r
		}
	}
	return reports
}

func braced(attributes map[string]string) string {
	parts := slices.Sorted(maps.Keys(attributes))
	for i, key := range parts {
		parts[i] = attributes[key]
	}
	return strings.TrimSuffix("{"+strings.Join(parts, ",")+"}", "{}")
}

// since returns each device's reports from after a time.
func (in *inbox) since(then time.Time) map[string][]report {
	in.mu.Lock()
	defer in.mu.Unlock()
	recent := map[string][]report{}
	for id, all := range in.reports {
		if first := slices.IndexFunc(all, func(r report) bool { return r.time.After(then) }); first >= 0 && id != "" {
			recent[id] = slices.Clip(all[first:])
		}
	}
	return recent
}

// known returns those of some devices that have been reported.
func (in *inbox) known(ids []string) []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return len(in.reports[id]) == 0 })
}

// driverIsDown reports whether the receiver last said that it cannot use NVML.
func (in *inbox) driverIsDown() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	host := in.reports[""]
	if len(host) == 0 {
		return false
	}
	up, said := host[len(host)-1].values["device_health.backend.up{cuda}"]
	return said && up == 0
}
