package kernellog

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// oomKills holds the lines of the latest run of the out-of-memory killer. The kernel logs the chosen
// process's cgroup, and then its kill. If the whole cgroup is killed, it logs that cgroup, and then a
// kill for each process in it, which includes the chosen process again.
type oomKills struct {
	lastLineAt time.Duration
	chosenPID  int
	// groupOwner is set only if the whole cgroup is killed.
	chosenOwner, groupOwner    device.Owner
	chosenReported, killsGroup bool
}

// add takes a line of the out-of-memory killer. It reports whether the line is a new kill, and then sets the kill's owner.
func (k *oomKills) add(m *Message, r *rule, uptime time.Duration) bool {
	if !withinFaultWindow(k.lastLineAt, uptime) {
		*k = oomKills{}
	}
	k.lastLineAt = uptime
	switch {
	case r.supplies == cgroupDetail && m.PID != 0:
		*k = oomKills{lastLineAt: uptime, chosenPID: m.PID, chosenOwner: m.Owner}
		return false
	case r.supplies == cgroupDetail:
		k.killsGroup = true
		k.groupOwner = m.Owner
		return false
	case m.PID == k.chosenPID && k.chosenReported:
		return false
	case m.PID == k.chosenPID:
		k.chosenReported = true
		m.Owner = k.chosenOwner
	case k.killsGroup:
		m.Owner = k.groupOwner
	default:
		// The kernel limits the rate of the first line, so it can be missing.
		*k = oomKills{lastLineAt: uptime, chosenPID: m.PID, chosenReported: true}
	}
	return true
}
