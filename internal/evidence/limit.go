package evidence

import (
	"encoding/json"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	// MaxEventSize is the largest size of an event's evidence, as JSON.
	MaxEventSize = 16 << 10
	maxTextSize  = 300

	shortenedNote = "the rest, which did not fit in an event: `devicehealth explain` shows everything"
)

// ForEvent returns a copy whose JSON has at most [MaxEventSize] bytes. The evidence may come from any user. If it cannot be encoded, the result is nil.
func ForEvent(e *client.Evidence) *client.Evidence {
	for limit := maxProcesses; ; limit = limit * 3 / 4 {
		short := cleaned(e, limit)
		if limit < maxProcesses {
			short.Missing = append(short.Missing, shortenedNote)
		}
		encoded, err := json.Marshal(short)
		if err != nil {
			return nil
		}
		if len(encoded)+len("\n") <= MaxEventSize {
			return short
		}
	}
}

// cleanText returns one short line that is safe to print.
func cleanText(text string) string { return printable.Text(text[:min(len(text), maxTextSize)]) }

// cleaned returns a copy in which each text is clean, and each list has a limited length.
func cleaned(e *client.Evidence, limit int) *client.Evidence {
	processes := e.Processes
	if len(processes) > limit {
		processes = slices.Clone(processes)
		for i, suspect := range first(e.Suspects, limit) {
			// A suspect takes the place of one of the last processes that are kept.
			if at := slices.IndexFunc(processes[limit:], func(p client.ProcessEvidence) bool {
				return p.PID == suspect.PID && (p.Host == "" || p.Host == suspect.Host)
			}); at >= 0 {
				processes[limit-1-i] = processes[limit+at]
			}
		}
	}
	clean := func(text *string) { *text = cleanText(*text) }
	return &client.Evidence{
		Subject: cleanText(e.Subject), Host: cleanText(e.Host), Time: e.Time,
		Suspects: changedCopy(first(e.Suspects, limit), func(s *client.Suspect) {
			clean(&s.Host)
			clean(&s.Location)
		}),
		Processes: changedCopy(first(processes, limit), func(p *client.ProcessEvidence) {
			clean(&p.Host)
			clean(&p.Name)
			clean(&p.WaitChannel)
			if p.GPU != nil {
				p.GPU = new(*p.GPU)
				clean(&p.GPU.ID)
			}
		}),
		Groups: changedCopy(first(e.Groups, limit), func(g *client.StackGroup) {
			g.Ranks = slices.Clone(first(g.Ranks, limit))
			g.Stack = changedCopy(first(g.Stack, limit), func(f *client.Frame) {
				clean(&f.Function)
				clean(&f.File)
			})
		}),
		Output: changedCopy(last(e.Output, limit), clean),
		DeviceEvents: changedCopy(last(e.DeviceEvents, limit), func(d *client.DeviceEvent) {
			clean(&d.Host)
			clean(&d.Device)
			clean(&d.Message)
		}),
		Missing: changedCopy(first(e.Missing, limit), clean),
	}
}

func first[T any](list []T, count int) []T { return list[:min(len(list), count)] }

// changedCopy never returns nil, so that JSON has an empty list.
func changedCopy[T any](list []T, change func(*T)) []T {
	copied := append([]T{}, list...)
	for i := range copied {
		change(&copied[i])
	}
	return copied
}
