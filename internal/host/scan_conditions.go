package host

import (
	"path/filepath"
	"strings"
)

// condition tests a process against one field of a selector. An error means that the result is unknown.
type condition func(p *scannedProcess) (bool, error)

// conditions returns a condition for each field of a selector that is set, except the pid file.
// The pattern is not matched again where the earlier results rule a process out.
func (s *Scan) conditions(selector *Selector, earlier, results *patternResults) (all []condition, err error) {
	if strings.ContainsRune(selector.Executable, filepath.Separator) {
		all = append(all, func(p *scannedProcess) (bool, error) { return s.runs(p, selector.Executable) })
	} else if selector.Executable != "" {
		all = append(all, func(p *scannedProcess) (bool, error) { return s.hasName(p, selector.Executable) })
	}
	if selector.Arguments != nil {
		// The results are complete only if no earlier condition keeps processes from being tested.
		if len(all) > 0 {
			results.testedUpTo = 0
		}
		all = append(all, func(p *scannedProcess) (bool, error) {
			line, err := s.commandLine(p)
			if line != nil && (earlier.rulesOut(p.pid, line) || !selector.Arguments.MatchString(line.text)) {
				return false, nil
			}
			results.matched[p.pid] = true
			return line != nil, err
		})
	}
	if selector.User != "" {
		uid, err := selector.User.ID()
		if err != nil {
			return nil, err
		}
		all = append(all, func(p *scannedProcess) (bool, error) { return s.ownedBy(p, uid) })
	}
	if selector.Cgroup != "" {
		matcher := cgroupMatcher(selector.Cgroup)
		all = append(all, func(p *scannedProcess) (bool, error) { return s.inCgroup(p, matcher) })
	}
	return all, nil
}

// meetsAll returns an error only if no condition rules the process out, and the result of one is unknown.
func meetsAll(p *scannedProcess, conditions []condition) (matches bool, unknown error) {
	for _, meets := range conditions {
		met, err := meets(p)
		if err != nil {
			unknown = err
		} else if !met {
			return false, nil
		}
	}
	return unknown == nil, unknown
}
