package evidence

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// srun passes output on in messages of 1,024 bytes. It mixes the messages of different hosts, also in the middle of a longer line.
// So a report is written as short lines, and each line ends with the number of its task, as spaces and tabs. It is still valid JSON.
const (
	maxLineSize = 960
	// taskMark begins that number. JSON has no tab inside a string.
	taskMark = "\t"

	maxInputLineSize = 64 << 20
	reportStart      = `{"subject":`
)

// label matches what srun --label, pdsh and clush put before each line.
var label = regexp.MustCompile(`^ *[\w.-]+: `)

// JSON returns the evidence as one line.
func JSON(e *client.Evidence) string { return encode(e, "") }

func encode(e *client.Evidence, indent string) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(e) // Only a time with an impossible zone can fail.
	return text.String()
}

// JSONOfTask returns the evidence as lines that [ReadReports] can tell from those of other tasks, however srun mixes them.
func JSONOfTask(e *client.Evidence, task int) string {
	ending := taskMark + strings.NewReplacer("0", " ", "1", "\t").Replace(strconv.FormatInt(int64(task), 2)) + "\n"
	var text strings.Builder
	size := 0
	for part := range strings.Lines(encode(e, " ")) {
		part = strings.TrimSpace(part)
		if size+len(part) > maxLineSize {
			text.WriteString(ending)
			size = 0
		}
		text.WriteString(part)
		size += len(part)
	}
	return text.String() + ending
}

// ReadReports finds the reports in the mixed output of many hosts, and skips other lines. damaged counts those that are cut off or invalid.
func ReadReports(from io.Reader) (reports []client.Evidence, damaged int, err error) {
	unfinished := map[string]*object{}
	finish := func(text []byte) {
		var report client.Evidence
		if err := json.Unmarshal(text, &report); err == nil && report.Suspects != nil && report.Processes != nil {
			reports = append(reports, report)
		} else if bytes.HasPrefix(text, []byte(reportStart)) {
			damaged++
		}
	}
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxInputLineSize)
	for lines.Scan() {
		sender, text := splitSender(lines.Bytes())
		current := unfinished[sender]
		if current != nil && bytes.HasPrefix(text, []byte(reportStart)) {
			finish(current.text)
			current = nil
		}
		for len(text) > 0 && (current != nil || bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))) {
			current = cmp.Or(current, &object{})
			var ended bool
			if text, ended = current.add(text); ended {
				finish(current.text)
				current = nil
			}
		}
		if unfinished[sender] = current; current == nil {
			delete(unfinished, sender)
		}
	}
	for _, cutOff := range unfinished {
		finish(cutOff.text)
	}
	return reports, damaged, lines.Err()
}

// splitSender separates a line's label and the number of its task from its text.
func splitSender(line []byte) (sender string, text []byte) {
	prefix := label.Find(line)
	text = line[len(prefix):]
	end := len(bytes.TrimRight(text, " \t"))
	if !bytes.HasPrefix(text[end:], []byte(taskMark)) {
		end = len(text)
	}
	return string(prefix) + string(text[end:]), text[:end]
}

// object collects a JSON object that arrives in parts.
type object struct {
	text              []byte
	depth             int
	inString, escaped bool
}

// add returns what follows the object, once that has ended.
func (o *object) add(part []byte) (rest []byte, ended bool) {
	for i, c := range part {
		switch {
		case o.escaped:
			o.escaped = false
		case c == '"':
			o.inString = !o.inString
		case o.inString:
			o.escaped = c == '\\'
		case c == '{':
			o.depth++
		case c == '}':
			o.depth--
			if o.depth == 0 {
				o.text = append(o.text, part[:i+1]...)
				return part[i+1:], true
			}
		}
	}
	o.text = append(o.text, part...)
	return nil, false
}
