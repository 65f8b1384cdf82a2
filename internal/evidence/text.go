package evidence

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// Text shows only the beginning of longer lists.
const maxNamed, maxRows, maxGroups, maxFramesShown = 4, 32, 8, 12

var reasonTexts = map[client.SuspectReason]string{
	client.SuspectOutsideCollective:    "outside the collective that the others wait in",
	client.SuspectDead:                 "dead",
	client.SuspectStopped:              "stopped by a signal or a debugger",
	client.SuspectUninterruptibleSleep: "in uninterruptible sleep",
	client.SuspectFaultyDevice:         "on a GPU that has failed",
}

// Summary names the suspects in a sentence with no full stop, or says that there is none.
func Summary(e *client.Evidence) string {
	if len(e.Suspects) == 0 {
		return "There is no clear suspect"
	}
	var names []string
	for _, s := range e.Suspects {
		name := processName(s.Rank, s.PID)
		if s.Host != "" && e.Host == "" {
			name += " on " + s.Host
		}
		names = append(names, name)
	}
	suspect := e.Suspects[0]
	if len(names) > 1 {
		return fmt.Sprintf("Suspects: %s are %s", someOf(names), reasonTexts[suspect.Reason])
	}
	text := fmt.Sprintf("Suspect: %s is %s", names[0], reasonTexts[suspect.Reason])
	if suspect.Location != "" {
		text += ", at " + suspect.Location
	}
	return text
}

func processName(rank *int, pid int32) string {
	switch {
	case rank == nil:
		return fmt.Sprint("pid ", pid)
	case pid == 0:
		return fmt.Sprint("rank ", *rank)
	default:
		return fmt.Sprintf("rank %d (pid %d)", *rank, pid)
	}
}

func someOf(names []string) string {
	text := strings.Join(first(names, maxNamed), ", ")
	if len(names) > maxNamed {
		text += fmt.Sprintf(" and %d more", len(names)-maxNamed)
	}
	return text
}

// Text returns the evidence for a terminal.
func Text(e *client.Evidence) string {
	var text strings.Builder
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&text, "\n%s:\n  %s\n", heading, strings.Join(lines, "\n  "))
		}
	}
	fmt.Fprintf(&text, "%s.\n\n", Summary(e))
	writeProcesses(&text, e)
	for _, group := range first(e.Groups, maxGroups) {
		var frames []string
		for _, frame := range first(group.Stack, maxFramesShown) {
			frames = append(frames, frame.String())
		}
		section(fmt.Sprint("Stack ", group.ID, ofRanks(group.Ranks)), frames)
	}
	var events []string
	for _, event := range last(e.DeviceEvents, maxRows) {
		events = append(events, strings.TrimSpace(fmt.Sprintf("%s %s %s: %s", event.Host, event.Time.Local().Format(time.DateTime), event.Device, event.Message)))
	}
	section("Devices", events)
	section("Last output", e.Output)
	section("Missing", first(e.Missing, maxRows))
	return text.String()
}

// ofRanks returns text such as ", ranks 0-2, 5".
func ofRanks(ranks []int) string {
	if len(ranks) == 0 {
		return ""
	}
	if len(ranks) == 1 {
		return fmt.Sprint(", rank ", ranks[0])
	}
	var spans []string
	start := 0
	for i, rank := range ranks {
		if i+1 < len(ranks) && ranks[i+1] == rank+1 {
			continue
		}
		span := strconv.Itoa(ranks[start])
		if i > start {
			span += "-" + strconv.Itoa(rank)
		}
		spans = append(spans, span)
		start = i + 1
	}
	return ", ranks " + someOf(spans)
}

func writeProcesses(to io.Writer, e *client.Evidence) {
	shown := cleaned(&client.Evidence{Suspects: e.Suspects, Processes: e.Processes}, maxRows).Processes
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tRANK\tPID\tNAME\tSTATE\tWAITS IN\tCPU\tGPU\tSTACK")
	for _, p := range shown {
		cells := []string{cmp.Or(p.Host, e.Host), "", "", p.Name, p.State.String(), p.WaitChannel, fmt.Sprintf("%.0f%%", 100*p.CPU), gpuText(p.GPU), ""}
		const rank, pid, stack = 1, 2, 8
		if p.Rank != nil {
			cells[rank] = strconv.Itoa(*p.Rank)
		} else if p.IsRank {
			cells[rank] = "?"
		}
		if p.PID != 0 {
			cells[pid] = fmt.Sprint(p.PID)
		}
		if p.Group != 0 {
			cells[stack] = strconv.Itoa(p.Group)
		}
		fmt.Fprintln(table, strings.Join(changedCopy(cells, func(cell *string) { *cell = cmp.Or(*cell, "-") }), "\t"))
	}
	_ = table.Flush() // The writer is a buffer.
	if more := len(e.Processes) - len(shown); more > 0 {
		fmt.Fprintf(to, "and %d more processes\n", more)
	}
}

func gpuText(gpu *client.GPULoad) string {
	if gpu == nil {
		return ""
	}
	// The start of a UUID is enough to select a GPU.
	text := fmt.Sprintf("%.16s", gpu.ID)
	if gpu.Utilization != nil {
		text += fmt.Sprintf(" %.0f%%", 100**gpu.Utilization)
	}
	if gpu.Power != nil {
		text += fmt.Sprintf(" %.0f W", *gpu.Power)
	}
	return text
}
