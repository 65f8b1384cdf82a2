// Package display shows the receiver's telemetry to a person at a terminal.
package display

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// simulatedKey is the resource attribute that marks data that no hardware gave.
const simulatedKey = "device_health.simulated"

// Stream prints each OTLP JSON request in its input: metrics as a table of
// devices, and logs a line each.
func Stream(in io.Reader, out io.Writer) error {
	decoder := json.NewDecoder(in)
	for {
		var request json.RawMessage
		if err := decoder.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the input is not JSON: %w", err)
		}
		// Each unmarshaler passes over the other's signal.
		metrics, metricsErr := (&pmetric.JSONUnmarshaler{}).UnmarshalMetrics(request)
		logs, logsErr := (&plog.JSONUnmarshaler{}).UnmarshalLogs(request)
		if err := errors.Join(metricsErr, logsErr); err != nil {
			return fmt.Errorf("the input is not OTLP: %w", err)
		}
		if _, err := io.WriteString(out, table(metrics)+events(logs)); err != nil {
			return err
		}
	}
}

func events(logs plog.Logs) string {
	var lines strings.Builder
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				fmt.Fprintf(&lines, "%s%s  %s  %s\n\n", clock(record.Timestamp()), label(resource.Resource()),
					printable.Text(record.SeverityText()), printable.Text(record.Body().AsString()))
			}
		}
	}
	return lines.String()
}

func clock(at pcommon.Timestamp) string { return at.AsTime().Local().Format(time.TimeOnly) }

func label(resource pcommon.Resource) string {
	if attribute(resource.Attributes(), simulatedKey) == "true" {
		return "  SIMULATED"
	}
	return ""
}

func attribute(attributes pcommon.Map, key string) string {
	if value, ok := attributes.Get(key); ok {
		return printable.Text(value.AsString())
	}
	return ""
}
