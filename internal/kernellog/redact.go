package kernellog

import (
	"regexp"
	"sync"
)

// processPatterns match the parts of a line that describe a process. Their groups are kept.
// They are compiled when they are first needed, because most collectors never need them.
var processPatterns = sync.OnceValue(func() []*regexp.Regexp {
	// A name has up to 15 bytes, and may itself contain the text that ends it.
	const name = `(?:\\x..|.){0,15}`
	return []*regexp.Regexp{
		regexp.MustCompile(`^(?:Out of memory|Memory cgroup out of memory|Killed process ).*`),
		regexp.MustCompile(`^(NVRM: Xid .*?,) pid=[^,]*,(?: name=(?:` + name + `?,( Ch \w{8},)|` + name + `,( )|.*?,( )|.*))?`),
		regexp.MustCompile(`^(.*?)(?:, for| on|:)? [Pp]rocess .* [pt]id \d+ thread.*`),
		regexp.MustCompile(`^((?:i915|xe)(?: [[:xdigit:]:.]+)?:(?: \[drm\])?).*\[\d+\]( context reset due to GPU hang)`),
		regexp.MustCompile(`^(.*?(?:GPU HANG|Timedout job): .*?),? in .* \[\d+\]`),
	}
})

// WithoutProcess returns the line of a [Message] without the name and the pid of any process.
// It is empty for a line of the out-of-memory killer, which is only about a process.
func WithoutProcess(line string) string {
	for _, pattern := range processPatterns() {
		line = pattern.ReplaceAllString(line, "${1}${2}${3}${4}")
	}
	return line
}
