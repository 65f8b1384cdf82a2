package backend

// PortLister is a backend that lists every network port, including those with no cable. The monitor
// reports only the ports that are in use, because only it knows which ports were active before.
type PortLister interface {
	// ExpectedPorts returns how many ports the configuration expects to be in use, or 0.
	ExpectedPorts() int
	// IsReassigned reports whether the ports of a card are no longer listed because it was put to another use. It must not block.
	IsReassigned(address string) bool
}
