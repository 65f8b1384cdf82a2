package display

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// Events returns one line for each event, with its local time and the kernel's own line.
func Events(events []client.Event) string {
	var lines strings.Builder
	for i := range events {
		e := &events[i]
		text := e.Message
		if line := e.KernelLine(); line != "" {
			text += " Kernel: " + line
		}
		fmt.Fprintf(&lines, "%s  %-5s  %s\n", e.Time.Local().Format(time.DateTime), e.Severity, printable.Text(text))
	}
	return lines.String()
}

// EventsAsJSON returns one line of JSON for each event.
func EventsAsJSON(events []client.Event) string {
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for i := range events {
		_ = encoder.Encode(&events[i]) // The event was decoded from JSON, so it can be encoded.
	}
	return lines.String()
}
