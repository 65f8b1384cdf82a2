package check

import (
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// Target checks the target with the given id. If several users have that id, it uses the first of the preferred
// scopes that has it.
func Target(all []watchdog.TargetStats, id string, preferredScopes ...string) Finding {
	candidates := slices.DeleteFunc(slices.Clone(all), func(t watchdog.TargetStats) bool { return t.ID != id })
	for _, scope := range preferredScopes {
		if i := slices.IndexFunc(candidates, func(t watchdog.TargetStats) bool { return t.Scope == scope }); i >= 0 {
			candidates = candidates[i : i+1]
			break
		}
	}
	switch {
	case len(candidates) == 0:
		return findingf(Unknown, "there is no target %q", id)
	case len(candidates) > 1:
		return findingf(Unknown, "%d users have a target named %q: add --user", len(candidates), id)
	}
	t := candidates[0]
	f := findingf(Fit, "target %s is %s", id, t.State)
	switch t.State {
	case watchdog.StateFaulted, watchdog.StateRestarting, watchdog.StateFailed:
		f.Outcome = Unfit
	case watchdog.StateUnknown:
		f = findingf(Unknown, "target %s is stopped, or its status cannot be read", id)
	default:
	}
	if t.Fault != nil {
		f.Reason += fmt.Sprintf(": %s (%s)", t.Fault.Kind, t.Fault.Detail)
	}
	return f
}
