//go:build linux

package main

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/measure"
)

const maxRequest = 16 << 20

// report is the metrics of one device and its processes in one collection.
type report struct {
	time time.Time
	// values is keyed by series name, as in package smi. info has the attributes of device_health.info.
	values map[string]float64
	info   map[string]string
	// counters is true for the series that are monotonic sums.
	counters map[string]bool
	batch    pmetric.Metrics
}

// otlpServer receives and stores metrics over OTLP/HTTP.
type otlpServer struct {
	mu      sync.Mutex
	reports map[string][]report
}

func (s *otlpServer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxRequest))
	var batch pmetric.Metrics
	if err == nil {
		batch, err = (&pmetric.ProtoUnmarshaler{}).UnmarshalMetrics(body)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reports := splitByDevice(batch)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, r := range reports {
		s.reports[id] = append(s.reports[id], r)
	}
}

// splitByDevice groups the data points by hw.id. The host's points have the id "".
func splitByDevice(batch pmetric.Metrics) map[string]report {
	reports := map[string]report{}
	for _, resource := range batch.ResourceMetrics().All() {
		// The other resource attributes name a process's program, container and job. Remove them, because the user shares the
		// report.
		resource.Resource().Attributes().RemoveIf(func(key string, _ pcommon.Value) bool { return key != "process.pid" })
		for metric, point := range points.All(resource) {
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
			series := measure.SeriesName(metric.Name(), attributes)
			r.values[series] = points.Value(point)
			r.counters[series] = metric.Type() == pmetric.MetricTypeSum && metric.Sum().IsMonotonic()
			reports[id] = r
		}
	}
	return reports
}

// since returns each device's reports that are newer than a time.
func (s *otlpServer) since(then time.Time) map[string][]report {
	s.mu.Lock()
	defer s.mu.Unlock()
	recent := map[string][]report{}
	for id, all := range s.reports {
		if first := slices.IndexFunc(all, func(r report) bool { return r.time.After(then) }); first >= 0 && id != "" {
			recent[id] = slices.Clip(all[first:])
		}
	}
	return recent
}

// reportedIDs returns the ids for which at least one report has arrived.
func (s *otlpServer) reportedIDs(ids []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return len(s.reports[id]) == 0 })
}

// driverIsDown reports whether the latest metrics show that the receiver cannot use NVML.
func (s *otlpServer) driverIsDown() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	host := s.reports[""]
	if len(host) == 0 {
		return false
	}
	up, found := host[len(host)-1].values["device_health.backend.up{cuda}"]
	return found && up == 0
}
