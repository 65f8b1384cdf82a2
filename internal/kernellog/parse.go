package kernellog

import (
	"bytes"
	"regexp"
	"slices"
)

// family is the lines of one driver or subsystem.
type family struct {
	origin Origin
	// prefixes spare nearly every line of the log a regular expression.
	prefixes []string
	// preamble, if any, is what comes before the text that the rules match. It may capture pci.
	preamble *regexp.Regexp
	// rules are tried in order.
	rules []rule
}

var families = []*family{&nvidia, &nvswitch, &amd, &intel, &host, &oom}

// rule is one form of line.
type rule struct {
	// pattern may capture pci, pid, name and count, and number, which is appended to code.
	pattern *regexp.Regexp
	code    string
	// refine, if any, reads what only this form has.
	refine    func(*Message, captures)
	recovered bool
	// awaits is what a later line may add. A rule that supplies it gives no message of its own.
	awaits, supplies detail
	// echoes are the codes of messages that this line only repeats when it follows one of them.
	echoes []string
}

// detail is a part of a message that comes on a line of its own.
type detail uint8

const (
	noDetail detail = iota
	processDetail
	severityDetail
)

// startsWith anchors a pattern, so that a process cannot fake an error by the name that it takes.
func startsWith(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }

// captures is a pattern's match.
type captures struct {
	pattern *regexp.Regexp
	text    []byte
	bounds  []int
}

func match(pattern *regexp.Regexp, text []byte) (captures, bool) {
	bounds := pattern.FindSubmatchIndex(text)
	return captures{pattern, text, bounds}, bounds != nil
}

func (c captures) group(name string) []byte {
	i := c.pattern.SubexpIndex(name)
	if i < 0 || c.bounds[2*i] < 0 {
		return nil
	}
	return c.text[c.bounds[2*i]:c.bounds[2*i+1]]
}

func (c captures) rest() []byte { return c.text[c.bounds[1]:] }

// parse returns what a record's text says and the rule that read it, which is nil for most lines.
func parse(text []byte) (Message, *rule) {
	for _, f := range families {
		if slices.ContainsFunc(f.prefixes, func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) }) {
			return f.parse(text)
		}
	}
	return Message{}, nil
}

func (f *family) parse(text []byte) (Message, *rule) {
	var address []byte
	if f.preamble != nil {
		if c, ok := match(f.preamble, text); ok {
			address, text = c.group("pci"), c.rest()
		}
	}
	for i := range f.rules {
		r := &f.rules[i]
		c, ok := match(r.pattern, text)
		if !ok {
			continue
		}
		m := Message{
			Origin:    f.origin,
			Code:      r.code + string(c.group("number")),
			Count:     max(1, positive(c.group("count"))),
			Recovered: r.recovered,
			PID:       positive(c.group("pid")),
		}
		if address == nil {
			address = c.group("pci")
		}
		if address != nil {
			m.PCIAddress = sysfsAddress(address)
		}
		if m.PID != 0 {
			m.ProcessName = processName(c.group("name"))
		}
		if r.refine != nil {
			r.refine(&m, c)
		}
		return m, r
	}
	return Message{}, nil
}
