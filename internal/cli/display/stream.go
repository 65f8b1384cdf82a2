// Package display formats device health and telemetry as text for a terminal.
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

// simulatedKey is the resource attribute that marks simulated data.
const simulatedKey = "device_health.simulated"

// Stream reads OTLP JSON requests until the input ends. It prints metrics as a table of devices, and each log
// record as one line.
func Stream(in io.Reader, out io.Writer) error {
	decoder := json.NewDecoder(in)
	for {
		var request json.RawMessage
		err := decoder.Decode(&request)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("the input is not JSON: %w", err)
		}
		// The metrics unmarshaler ignores logs, and the logs unmarshaler ignores metrics.
		metrics, metricsErr := (&pmetric.JSONUnmarshaler{}).UnmarshalMetrics(request)
		logs, logsErr := (&plog.JSONUnmarshaler{}).UnmarshalLogs(request)
		if err := errors.Join(metricsErr, logsErr); err != nil {
			return fmt.Errorf("the input is not OTLP: %w", err)
		}
		if _, err := io.WriteString(out, metricsTable(metrics)+eventLines(logs)); err != nil {
			return err
		}
	}
}

func eventLines(logs plog.Logs) string {
	var lines strings.Builder
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			for _, record := range scope.LogRecords().All() {
				fmt.Fprintf(&lines, "%s%s  %s  %s\n\n", formatTime(record.Timestamp()), simulatedLabel(resource.Resource()),
					printable.Text(record.SeverityText()), printable.Text(record.Body().AsString()))
			}
		}
	}
	return lines.String()
}

func formatTime(at pcommon.Timestamp) string { return at.AsTime().Local().Format(time.TimeOnly) }

func simulatedLabel(resource pcommon.Resource) string {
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
