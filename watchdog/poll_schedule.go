package watchdog

import "time"

// pollSchedule schedules the polls of a target: the calls of its status callback. Only one poll runs at a time.
type pollSchedule struct {
	enabled bool
	nextAt  instant
	// startedAt is the start time of the latest poll.
	startedAt  instant
	inProgress bool
	// timedOut is true once the running poll has passed its timeout.
	timedOut bool
	// discardResult is true if a restart has made the running poll's result out of date.
	discardResult bool
	// lastAnsweredStart is the start time of the latest poll whose result was used.
	lastAnsweredStart instant
}

// confirmedAt returns the time at which a missed deadline counts as confirmed: when a poll that started after the
// deadline has returned, or when the running poll has taken pollWait longer.
func (p *pollSchedule) confirmedAt(due instant, pollWait time.Duration) instant {
	switch {
	case !p.enabled || p.lastAnsweredStart >= due:
		return due
	case p.inProgress:
		return max(due, p.startedAt) + pollWait
	default:
		return never
	}
}

func (p *pollSchedule) begin(now instant, interval time.Duration) {
	p.inProgress = true
	p.timedOut = false
	p.discardResult = false
	p.startedAt = now
	p.nextAt = now + interval
}

// end marks the running poll as finished, and reports whether its result may be used.
func (p *pollSchedule) end() bool {
	p.inProgress = false
	if !p.discardResult {
		p.lastAnsweredStart = p.startedAt
	}
	return !p.discardResult
}

// timeoutAt returns the time at which the running poll times out.
func (p *pollSchedule) timeoutAt(timeout time.Duration) instant {
	if !p.inProgress || p.timedOut {
		return never
	}
	return p.startedAt + timeout
}
