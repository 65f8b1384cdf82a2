package watchdog

import "time"

// looks schedules the calls of a target's status callback, one at a time.
type looks struct {
	possible bool
	nextAt   instant
	// beganAt is the start of the latest call, which is under way while busy.
	beganAt instant
	busy    bool
	// overdue is set once the call under way has been taken for no answer.
	overdue bool
	// void is set when a restart makes the answer under way worthless.
	void bool
	// answeredFor is the start of the latest call that was answered.
	answeredFor instant
}

// confirmedAt is when evidence that fell due can be relied on: once a look that
// began afterwards is answered, or has gone unanswered for long enough.
func (l *looks) confirmedAt(due instant, patience time.Duration) instant {
	switch {
	case !l.possible || l.answeredFor >= due:
		return due
	case l.busy:
		return max(due, l.beganAt) + patience
	default:
		return never
	}
}

func (l *looks) begin(now instant, interval time.Duration) {
	l.busy, l.overdue, l.void = true, false, false
	l.beganAt, l.nextAt = now, now+interval
}

// end reports whether the answer may be used.
func (l *looks) end() bool {
	l.busy = false
	if !l.void {
		l.answeredFor = l.beganAt
	}
	return !l.void
}

// overdueAt is when the call under way is taken for no answer.
func (l *looks) overdueAt(timeout time.Duration) instant {
	if !l.busy || l.overdue {
		return never
	}
	return l.beganAt + timeout
}
