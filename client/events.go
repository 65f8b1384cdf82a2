package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Event is one event in the collector's history. It has the content of the event's log record.
type Event struct {
	// Time is when the event happened.
	Time time.Time `json:"time"`
	// Name is the type of the event, such as "device_health.device.error".
	Name     string   `json:"name"`
	Severity Severity `json:"severity"`
	// Message is a sentence for people to read.
	Message string `json:"message"`
	// UID is the log record's log.record.uid.
	UID string `json:"uid"`
	// Attributes is a JSON object with the log record's attributes.
	Attributes json.RawMessage `json:"attributes"`
}

// KernelLine returns the kernel's own line for an error, or "" if there is none.
func (e *Event) KernelLine() string {
	var attributes struct {
		Line string `json:"device_health.error.message"`
	}
	_ = json.Unmarshal(e.Attributes, &attributes) // An event with no attributes has no line.
	return attributes.Line
}

// Severity is how serious an [Event] is.
type Severity uint8

//go:generate enumer -text -transform=upper -type=Severity -trimprefix=Severity -output=generated_severity.go

// The severities.
const (
	SeverityInfo Severity = iota
	SeverityWarn
	SeverityError
)

// EventQuery selects events. If Since, After and Limit are all zero, it selects the newest 1,000.
type EventQuery struct {
	// Since and Until limit when the events happened, unless they are zero.
	Since, Until time.Time
	// Devices holds device selectors, such as a GPU's index, UUID or PCI address. A device may be gone.
	Devices []string
	// Limit, if not 0, selects only that many of the newest events.
	Limit int
	// After is the Next of an earlier answer. Limit has no effect with it.
	After int64
	// Wait makes the collector wait a few seconds for a new event, if it has none after After.
	Wait bool
}

// Events is a part of the collector's history.
type Events struct {
	// Events is in the order in which the collector learned of them.
	Events []Event `json:"events"`
	// Next is the After with which to ask for the events that follow.
	Next int64 `json:"next"`
	// More is true if the answer was full, so that such events may exist already.
	More bool `json:"more"`
	// Earlier is true if the limit left out earlier events.
	Earlier bool `json:"earlier"`
	// Incomplete, if not empty, is why stored events could not be read.
	Incomplete string `json:"incomplete"`
}

// Events returns up to about 1 MiB of the history. Users who are not administrators get only the events of devices,
// and those of their own jobs and targets.
func (c *Client) Events(ctx context.Context, query EventQuery) (Events, error) {
	values := url.Values{
		"device": query.Devices, "limit": {fmt.Sprint(query.Limit)}, "after": {fmt.Sprint(query.After)}, "wait": {fmt.Sprint(query.Wait)},
	}
	for key, at := range map[string]time.Time{"since": query.Since, "until": query.Until} {
		if !at.IsZero() {
			values.Set(key, at.UTC().Format(time.RFC3339Nano))
		}
	}
	withQuery := &Client{base: c.base, query: "?" + values.Encode(), http: c.http}
	return call[Events](ctx, withQuery, http.MethodGet, "events", &empty{})
}
