package progress

import (
	"bytes"
	"os"
	"regexp"
	"time"
)

// runMessage matches the start of a message of `devicehealth run`. A batch system
// often puts those in the job's log, where a message about a stall must not end the stall.
var runMessage = regexp.MustCompile(`devicehealth: \d\d:\d\d:\d\d `)

// RunMessage returns the line that `devicehealth run` prints for a text. Such a line is never progress.
func RunMessage(at time.Time, text string) string {
	return "devicehealth: " + at.Format(time.TimeOnly) + " " + text + "\n"
}

// hasRunMessage searches the whole line, because a message can follow an unfinished line of the job.
func hasRunMessage(line []byte) bool {
	return bytes.Contains(line, []byte("devicehealth: ")) && runMessage.Match(line)
}

// onlyRunMessages reports whether a part of a regular file holds messages of `devicehealth run` and nothing else.
func onlyRunMessages(path string, from, to int64) bool {
	if to <= from || to-from > chunkSize {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text := make([]byte, to-from)
	if _, err := file.ReadAt(text, from); err != nil {
		return false
	}
	for line := range bytes.Lines(text) {
		if found := runMessage.FindIndex(line); found == nil || found[0] != 0 {
			return false
		}
	}
	return true
}
