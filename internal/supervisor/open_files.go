package supervisor

import (
	"fmt"
	"maps"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

const (
	// The monitor keeps a quarter of the limit on open files, at least minMonitorFiles, and more for each configured target.
	minMonitorFiles          = 128
	filesPerConfiguredTarget = 4
	// minConnections keeps the API usable at a very low limit.
	minConnections = 4
	// maxUserConnections is for all users together.
	maxAdminConnections, maxUserConnections = 1024, 2048
)

// FileShares divides the open files that the monitor does not need.
type FileShares struct {
	// Limit is the process's limit on open files.
	Limit int
	// AdminConnections and UserConnections are for the API. Processes is for the pidfds of registered targets.
	AdminConnections, UserConnections, Processes int
}

// Advice names the limit and how to raise it.
func (s FileShares) Advice() string {
	return fmt.Sprintf("the collector's limit on open files is %d: raise nofile (ulimit -n, or LimitNOFILE in a systemd unit)", s.Limit)
}

// LimitsConnections reports whether a higher limit would allow more connections.
func (s FileShares) LimitsConnections() bool {
	return s.AdminConnections < maxAdminConnections || s.UserConnections < maxUserConnections
}

// FileShares reads the limit each time, because prlimit can change it while the collector runs.
func (r *Registry) FileShares() FileShares {
	limit := r.openFileLimit()
	spare := limit - max(limit/4, minMonitorFiles) - filesPerConfiguredTarget*len(r.config.Targets)
	shares := FileShares{
		Limit:            limit,
		AdminConnections: min(max(spare/8, minConnections), maxAdminConnections),
		UserConnections:  min(max(spare/4, minConnections), maxUserConnections),
	}
	shares.Processes = max(spare-shares.AdminConnections-shares.UserConnections, 0)
	return shares
}

// checkProcessShare returns a refusal if the caller may not register one more target with a process.
// One user may have half of the share. r.mu must be held.
func (r *Registry) checkProcessShare(caller Caller) error {
	shares := r.FileShares()
	perUser := (shares.Processes + 1) / 2
	if len(r.followed) >= shares.Processes {
		maps.DeleteFunc(r.followed, func(t *target, _ struct{}) bool { return !t.followsProcess() })
	}
	var reached string
	switch own := r.scopes[caller.scope()]; {
	case len(r.followed) >= shares.Processes:
		reached = fmt.Sprintf("there may be %d", shares.Processes)
	case !caller.IsAdmin && len(own) >= perUser && countFollowed(own) >= perUser:
		reached = fmt.Sprintf("a user may have %d", perUser)
	default:
		return nil
	}
	return r.ListRefusal(&Refusal{
		Kind: client.ProblemLimit, Subject: "registered processes",
		Detail: fmt.Sprintf("too many targets with a pid: %s, because %s, or register without a pid", reached, shares.Advice()),
	})
}

func countFollowed(targets map[string]*target) (count int) {
	for _, t := range targets {
		if t.followsProcess() {
			count++
		}
	}
	return count
}

func (t *target) followsProcess() bool { return t.process != nil && t.process.PID() != 0 }
