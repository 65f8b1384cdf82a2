package kernellog

// anyName matches a process's name, which has up to 15 bytes and may itself contain the text that ends it.
const anyName = `(?:\\x..|.){0,15}`

// processPatterns match the parts of a line that describe a process. Their groups are kept.
var processPatterns = []*pattern{
	startsWith(`(?:Out of memory|Memory cgroup out of memory|Killed process ).*`),
	startsWith(`(NVRM: Xid .*?,) pid=[^,]*,(?: name=(?:` + anyName + `?,( Ch \w{8},)|` + anyName + `,( )|.*?,( )|.*))?`),
	startsWith(`(.*?)(?:, for| on|:)? [Pp]rocess .* [pt]id \d+ thread.*`),
	startsWith(`((?:i915|xe)(?: [[:xdigit:]:.]+)?:(?: \[drm\])?).*\[\d+\]( context reset due to GPU hang)`),
	startsWith(`(.*?(?:GPU HANG|Timedout job): .*?),? in .* \[\d+\]`),
}

// WithoutProcess returns the line of a [Message] without the name and the pid of any process.
// It is empty for a line of the out-of-memory killer, which is only about a process.
func WithoutProcess(line string) string {
	for _, p := range processPatterns {
		line = p.compiled().ReplaceAllString(line, "${1}${2}${3}${4}")
	}
	return line
}
