package kernellog

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
)

// ruleSet holds the rules for one driver or subsystem.
type ruleSet struct {
	origin Origin
	// prefixes select the lines for this set, so that most log lines are never matched against a regular expression.
	prefixes []string
	// preamble, if set, matches the text before the part that the rules match. It may capture the group pci.
	preamble *pattern
	// rules are tried in order.
	rules []rule
}

var ruleSets = []*ruleSet{&nvidiaRules, &nvswitchRules, &amdRules, &intelRules, &hostRules, &oomRules}

// rule describes one format of log line.
type rule struct {
	// pattern may capture the groups pci, pid, name, count and number. The number is appended to code.
	pattern *pattern
	code    string
	// refine, if set, fills in the fields that are specific to this format.
	refine    func(*Message, submatches)
	recovered bool
	// harmless is true if the line shows that its code is no fault. It produces no message, and neither do its duplicates.
	harmless bool
	// awaits is a detail that a later line may add to this rule's message. supplies is the detail that this rule's line adds to an
	// earlier message; such a line produces no message of its own.
	awaits, supplies detail
	// duplicateOf lists error codes. If the line closely follows a message with one of them, it describes the same fault and is
	// dropped.
	duplicateOf []string
}

// detail is a part of a message that comes on a line of its own.
type detail uint8

const (
	noDetail detail = iota
	processDetail
	severityDetail
	// cgroupDetail comes before the messages that it belongs to.
	cgroupDetail
	addressDetail
)

// pattern is compiled at its first use, because a host needs only those of its own drivers.
type pattern struct{ compiled func() *regexp.Regexp }

func contains(expression string) *pattern {
	return &pattern{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

// startsWith returns an anchored pattern, so that a process cannot fake an error through its own name.
func startsWith(expression string) *pattern { return contains(`^(?:` + expression + `)`) }

// submatches holds the groups of one match of a pattern.
type submatches struct {
	pattern *regexp.Regexp
	text    []byte
	bounds  []int
}

func match(p *pattern, text []byte) (submatches, bool) {
	bounds := p.compiled().FindSubmatchIndex(text)
	return submatches{p.compiled(), text, bounds}, bounds != nil
}

func (c submatches) group(name string) []byte {
	i := c.pattern.SubexpIndex(name)
	if i < 0 || c.bounds[2*i] < 0 {
		return nil
	}
	return c.text[c.bounds[2*i]:c.bounds[2*i+1]]
}

func (c submatches) rest() []byte { return c.text[c.bounds[1]:] }

// parse returns the message in a record's text and the rule that matched. The rule is nil if none matched, as for most lines.
func parse(text []byte) (Message, *rule) {
	if m, r := parsePCIe(text); r != nil {
		return m, r
	}
	for _, set := range ruleSets {
		if slices.ContainsFunc(set.prefixes, func(prefix string) bool { return bytes.HasPrefix(text, []byte(prefix)) }) {
			return set.parse(text)
		}
	}
	return Message{}, nil
}

func (s *ruleSet) parse(text []byte) (Message, *rule) {
	var address []byte
	if s.preamble != nil {
		if c, ok := match(s.preamble, text); ok {
			address = c.group("pci")
			text = c.rest()
		}
	}
	for i := range s.rules {
		r := &s.rules[i]
		c, ok := match(r.pattern, text)
		if !ok {
			continue
		}
		m := Message{
			Origin:    s.origin,
			Code:      r.code + string(c.group("number")),
			Count:     max(1, parsePositive(c.group("count"))),
			Recovered: r.recovered,
			PID:       parsePositive(c.group("pid")),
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
