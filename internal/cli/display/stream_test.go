package display

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"
)

func TestStream(t *testing.T) {
	metrics := pmetric.NewMetrics()
	resource := metrics.ResourceMetrics().AppendEmpty()
	resource.Resource().Attributes().PutStr("host.name", "node-1")
	resource.Resource().Attributes().PutBool(simulatedKey, true)
	list := resource.ScopeMetrics().AppendEmpty().Metrics()
	add := func(id, name string, value float64, attributes ...string) {
		metric := list.AppendEmpty()
		metric.SetName(name)
		point := metric.SetEmptyGauge().DataPoints().AppendEmpty()
		point.SetDoubleValue(value)
		point.Attributes().PutStr("hw.id", id)
		if len(attributes) > 0 {
			point.Attributes().PutStr(attributes[0], attributes[1])
		}
	}
	add("cpu", "device_health.info", 1, "hw.model", "\x1b[2JXeon")
	add("cpu", "device_health.score", 0.9)
	add("cpu", "device_health.status", 1, "device_health.status", "warning")
	add("cpu", "hw.status", 1, "hw.state", "ok")
	add("cpu", "hw.status", 0, "hw.state", "failed")
	add("cpu", "system.cpu.utilization", 0.5, "cpu.mode", "user")
	add("cpu", "system.cpu.utilization", 0.2, "cpu.mode", "system")
	add("cpu", "system.memory.usage", 1<<30, "system.memory.state", "used")
	add("cpu", "system.memory.usage", 3<<30, "system.memory.state", "free")
	add("cpu", "system.memory.limit", 4<<30)
	add("GPU-1", "device_health.info", 1, "device_health.index", "3")
	add("GPU-1", "device_health.status", 1, "device_health.status", "unknown")
	add("GPU-1", "hw.status", 0, "hw.state", "ok")
	add("GPU-1", "device_health.verdict", 1, "device_health.reason", "access_lost")

	logs := plog.NewLogs()
	record := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	record.SetSeverityText("WARN")
	record.Body().SetStr("Target job\ncrashed.")

	first, err := (&pmetric.JSONMarshaler{}).MarshalMetrics(metrics)
	require.NoError(t, err)
	second, err := (&plog.JSONMarshaler{}).MarshalLogs(logs)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, Stream(bytes.NewReader(append(first, second...)), &out))
	assert.Equal(t, `TIME  SIMULATED  node-1
DEVICE  INDEX  NAME      SCORE  STATUS   VERDICT                BUSY  MEMORY          TEMP  POWER  CLOCK
GPU-1   3      -         -      unknown  unknown (access_lost)  -     -               -     -      -
cpu     -      ?[2JXeon  0.900  warning  ok                     70%   1.0 of 4.0 GiB  -     -      -

TIME  WARN  Target job?crashed.

`, strings.ReplaceAll(out.String(), time.Unix(0, 0).Format(time.TimeOnly), "TIME"))

	require.ErrorContains(t, Stream(strings.NewReader("hello"), &out), "not JSON")
}
