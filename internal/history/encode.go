package history

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/event"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
)

const kernelLineKey = "device_health.error.message"

// encodeEvent returns the JSON of the [client.Event] for an event and its log record.
func encodeEvent(e *event.Event, from plog.LogRecord) []byte {
	attributes := from.Attributes().AsRaw()
	delete(attributes, "log.record.uid")
	// The history's own queue has set this, so it is not the number that the logs pipeline gets.
	delete(attributes, "device_health.event.sequence")
	severity, _ := client.SeverityString(from.SeverityText())
	return encode(client.Event{
		Time: from.Timestamp().AsTime(), Name: from.EventName(), Severity: severity, Message: from.Body().Str(), UID: e.UID, Attributes: encode(attributes),
	})
}

// WithoutUsersData returns a device's event without the process, container, pod and job that it names.
func WithoutUsersData(e client.Event) client.Event {
	var attributes map[string]json.RawMessage
	_ = json.Unmarshal(e.Attributes, &attributes) // Attributes that cannot be read are left out.
	maps.DeleteFunc(attributes, func(key string, _ json.RawMessage) bool {
		isAboutDevice := strings.HasPrefix(key, "hw.") || strings.HasPrefix(key, "device_health.")
		return key == kernelLineKey || !isAboutDevice
	})
	if line := kernellog.WithoutProcess(e.KernelLine()); line != "" {
		attributes[kernelLineKey] = encode(line)
	}
	e.Attributes = encode(attributes)
	return e
}

// encode keeps the characters <, > and &, so that a kernel's line can be found as it is. It returns nil for a value
// that JSON cannot hold, such as an infinite number.
func encode[T client.Event | string | map[string]json.RawMessage | map[string]any](value T) []byte {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(encoded.Bytes())
}
