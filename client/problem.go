package client

// Problem is something that keeps the collector from doing part of its work. It is not a fault of a device or a target.
type Problem struct {
	Kind ProblemKind `json:"kind"`
	// Subject is what is affected, such as a file, a backend or a target.
	Subject string `json:"subject"`
	// Detail says what is wrong and what to do about it.
	Detail string `json:"detail"`
}

// Problem returns the first problem of a kind, or nil.
func (d *Devices) Problem(kind ProblemKind) *Problem {
	for i := range d.Problems {
		if d.Problems[i].Kind == kind {
			return &d.Problems[i]
		}
	}
	return nil
}

// ProblemKind is the cause of a [Problem].
type ProblemKind uint8

//go:generate enumer -text -transform=snake -type=ProblemKind -trimprefix=Problem -output=generated_enums.go

const (
	// ProblemStorage is storage that is damaged, full, read-only or another user's.
	ProblemStorage ProblemKind = iota
	// ProblemLimit is a limit of the collector's own process, such as on open files or processes.
	ProblemLimit
	// ProblemUserLimit is a user who has reached a limit, and whose requests or events are refused.
	ProblemUserLimit
	// ProblemPermission is something that the collector is not allowed to read or do.
	ProblemPermission
	// ProblemUnreadable is a target's file or page that hangs or cannot be read.
	ProblemUnreadable
	// ProblemSlowDriver is a driver that answers too slowly for the collection interval.
	ProblemSlowDriver
	// ProblemFrozen is a recent time during which the collector did not run.
	ProblemFrozen
	// ProblemHostShutdown is a host that is shutting down, so that workloads are expected to exit.
	ProblemHostShutdown
	// ProblemKubernetes is a node condition that cannot be written to the Kubernetes API server.
	ProblemKubernetes
)
