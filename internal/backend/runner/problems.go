package runner

import (
	"fmt"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// freezeShownFor is how long a freeze stays in the list of problems, so that an operator can still find it.
const freezeShownFor = 10 * time.Minute

const freezeSubject = "the collector's process"

// reportFreeze is given the time by which a collection is late.
func (r *Runner) reportFreeze(late time.Duration) {
	switch {
	case late > r.settings.Timeout:
		r.frozenAt = time.Now()
		r.settings.Problems.Set(client.ProblemFrozen, freezeSubject, fmt.Sprintf(
			"it did not run for at least %v until %s, and nothing was monitored in that time: check whether it was stopped, frozen, or short of CPU or memory",
			late.Round(time.Second), r.frozenAt.Format(time.DateTime)))
	case !r.frozenAt.IsZero() && time.Since(r.frozenAt) > freezeShownFor:
		r.frozenAt = time.Time{}
		r.settings.Problems.Clear(client.ProblemFrozen, freezeSubject)
	}
}

// setBatchDuration reports a slow driver. The problem ends only at half the limit, so that a driver near the limit is logged once.
func (w *worker) setBatchDuration(duration time.Duration) {
	w.batches.duration = duration
	name := w.description.Name.String()
	switch limit := max(w.settings.Interval, w.settings.Timeout); {
	case duration > limit:
		w.settings.Problems.Set(client.ProblemSlowDriver, name, fmt.Sprintf(
			"the driver is slow: reading all devices takes %v or more, so they are reported late", duration.Round(time.Millisecond)))
	case duration < limit/2:
		w.settings.Problems.Clear(client.ProblemSlowDriver, name)
	}
}
