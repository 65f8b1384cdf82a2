package scraper

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.yaml.in/yaml/v3"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display/points"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/metadata"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/monitor"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// fullSource is a host with one device of each kind, each with every sensor.
type fullSource struct{}

func (fullSource) Take() monitor.Collection {
	var readings device.Readings
	for _, sensor := range device.SensorValues() {
		readings.Add(sensor, 1)
	}
	all := monitor.Collection{Scheduled: true, Backends: []monitor.BackendState{{Up: true}}}
	for _, kind := range device.KindValues() {
		all.Snapshots = append(all.Snapshots, device.Snapshot{
			Identity: device.Identity{ID: kind.String(), Kind: kind}, Time: time.Now(), Readings: readings,
			Availability: device.AvailabilityOnline, RejectedReadings: 1, Status: device.StatusCritical, Factors: []device.FactorValue{{}},
			Fault: device.Fault{State: device.StateDegraded, Reason: device.ReasonPowerBrake},
		})
	}
	gpu := &all.Snapshots[device.KindGPU]
	gpu.LastXid = 79
	gpu.Links = []device.Link{{Readings: readings}}
	gpu.Tenants = device.Tenants{Processes: []device.Process{{PID: 7, Readings: readings}}, Omitted: device.Omitted{OverLimit: 1}, Allocations: []device.Allocation{{}}}
	return all
}

func (fullSource) WatchdogStats() (watchdog.Stats, []watchdog.TargetStats) {
	return watchdog.Stats{}, []watchdog.TargetStats{{ID: "job", Ended: true, Fault: &watchdog.Fault{}}}
}

func (fullSource) DroppedEvents() uint64 { return 0 }

func (fullSource) Problems() []client.Problem { return nil }

// scrapeAllMetrics scrapes with every metric of metadata.yaml enabled, and also returns the names of those
// metrics.
func scrapeAllMetrics(t *testing.T) (pmetric.Metrics, []string) {
	t.Helper()
	text, err := os.ReadFile("../metadata.yaml")
	require.NoError(t, err)
	var declared struct{ Metrics map[string]struct{} }
	require.NoError(t, yaml.Unmarshal(text, &declared))
	config := metadata.NewDefaultMetricsBuilderConfig()
	names := slices.Sorted(maps.Keys(declared.Metrics))
	for _, name := range names {
		require.NoError(t, confmap.NewFromStringMap(map[string]any{"metrics::" + name + "::enabled": true}).Unmarshal(&config))
	}
	metrics, err := NewMetrics(fullSource{}, "node-1", config, receivertest.NewNopSettings(metadata.Type)).ScrapeMetrics(t.Context())
	require.NoError(t, err)
	return metrics, names
}

func TestEveryDeclaredMetricIsEmitted(t *testing.T) {
	metrics, declared := scrapeAllMetrics(t)
	emitted := map[string]bool{}
	for _, resource := range metrics.ResourceMetrics().All() {
		for metric := range points.All(resource) {
			emitted[metric.Name()] = true
		}
	}
	assert.Equal(t, declared, slices.Sorted(maps.Keys(emitted)))
}

type instrument uint8

const (
	gauge instrument = iota
	counter
	upDownCounter
)

func instrumentOf(metric pmetric.Metric) instrument {
	switch {
	case metric.Type() == pmetric.MetricTypeGauge:
		return gauge
	case metric.Sum().IsMonotonic():
		return counter
	default:
		return upDownCounter
	}
}

// conventions holds the requirements of version 1.44.0 of the OpenTelemetry semantic conventions.
var conventions = map[string]struct {
	instrument instrument
	unit       string
	required   []string
}{
	"go.memory.gc.cycles":        {counter, "{gc_cycle}", nil},
	"hw.cpu.speed":               {gauge, "Hz", []string{"hw.id"}},
	"hw.cpu.speed.limit":         {gauge, "Hz", []string{"hw.id"}},
	"hw.energy":                  {counter, "J", []string{"hw.id", "hw.type"}},
	"hw.errors":                  {counter, "{error}", []string{"hw.id", "hw.type"}},
	"hw.fan.speed":               {gauge, "rpm", []string{"hw.id"}},
	"hw.fan.speed_ratio":         {gauge, "1", []string{"hw.id"}},
	"hw.gpu.io":                  {counter, "By", []string{"hw.id", "network.io.direction"}},
	"hw.gpu.memory.limit":        {upDownCounter, "By", []string{"hw.id"}},
	"hw.gpu.memory.usage":        {upDownCounter, "By", []string{"hw.id"}},
	"hw.gpu.memory.utilization":  {gauge, "1", []string{"hw.id"}},
	"hw.gpu.utilization":         {gauge, "1", []string{"hw.id"}},
	"hw.network.bandwidth.limit": {upDownCounter, "By/s", []string{"hw.id"}},
	"hw.network.io":              {counter, "By", []string{"hw.id", "network.io.direction"}},
	"hw.network.packets":         {counter, "{packet}", []string{"hw.id", "network.io.direction"}},
	"hw.network.up":              {upDownCounter, "1", []string{"hw.id"}},
	"hw.power":                   {gauge, "W", []string{"hw.id", "hw.type"}},
	"hw.status":                  {upDownCounter, "1", []string{"hw.id", "hw.type", "hw.state"}},
	"hw.temperature":             {gauge, "Cel", []string{"hw.id"}},
	"hw.temperature.limit":       {gauge, "Cel", []string{"hw.id"}},
	"process.cpu.time":           {counter, "s", []string{"cpu.mode"}},
	"process.cpu.utilization":    {gauge, "1", []string{"cpu.mode"}},
	"process.memory.usage":       {upDownCounter, "By", nil},
	"process.memory.utilization": {gauge, "1", nil},
	"process.memory.virtual":     {upDownCounter, "By", nil},
	"process.thread.count":       {upDownCounter, "{thread}", nil},
	"system.cpu.utilization":     {gauge, "1", nil},
	"system.memory.limit":        {upDownCounter, "By", nil},
	"system.memory.usage":        {upDownCounter, "By", nil},
	"system.memory.utilization":  {gauge, "1", nil},
}

func TestConventionalMetricsAgreeWithTheConventions(t *testing.T) {
	metrics, _ := scrapeAllMetrics(t)
	for _, resource := range metrics.ResourceMetrics().All() {
		for metric, point := range points.All(resource) {
			want, defined := conventions[metric.Name()]
			if strings.HasPrefix(metric.Name(), "device_health.") || !assert.True(t, defined, "the conventions have no %s", metric.Name()) {
				continue
			}
			assert.Equal(t, want.instrument, instrumentOf(metric), metric.Name())
			assert.Equal(t, want.unit, metric.Unit(), metric.Name())
			for _, key := range want.required {
				assert.Contains(t, point.Attributes().AsRaw(), key, metric.Name())
			}
		}
	}
}

func (fullSource) Jobs() []client.Job {
	return []client.Job{{ID: "42", Owner: device.Owner{SlurmJobID: "42"}, User: "ada", State: client.JobIdle, GPUs: []string{"GPU-0"}}}
}
