package smi

import (
	"bytes"
	"fmt"
	"regexp"
)

var (
	uuid        = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	serial      = regexp.MustCompile(`(?i)<(\w*(?:serial|guid)\w*|pdi)>[^<]*\d[^<]*<`)
	otlpSerial  = regexp.MustCompile(`("hw\.serial_number",\s*"value":\s*\{\s*"stringValue":\s*")[^"]*`)
	processName = regexp.MustCompile(`(?s)<process_name>.*?</process_name>`)
)

// Redactor removes data that would identify a machine or its workloads. The zero value is ready for use.
type Redactor struct{ numbers map[string]int }

// Redact replaces serial numbers, process names and UUIDs. The same UUID always gets the same replacement.
func (r *Redactor) Redact(text []byte) []byte {
	if r.numbers == nil {
		r.numbers = map[string]int{}
	}
	text = serial.ReplaceAll(text, []byte("<$1>0000000000000<"))
	text = otlpSerial.ReplaceAll(text, []byte("${1}0000000000000"))
	text = processName.ReplaceAll(text, []byte("<process_name>/opt/app</process_name>"))
	return uuid.ReplaceAllFunc(text, func(id []byte) []byte {
		key := string(bytes.ToLower(id))
		if r.numbers[key] == 0 {
			r.numbers[key] = len(r.numbers) + 1
		}
		return fmt.Appendf(nil, "%08d-0000-0000-0000-%012[1]d", r.numbers[key])
	})
}
