package monitor

import (
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// excuseLinks is for when a GPU has entered or left MIG mode, which takes its links down at both ends.
func (s *source) excuseLinks() {
	for _, d := range s.devices {
		if d.stored() {
			d.history.ExcuseLinks(slices.ContainsFunc(s.devices, func(other *tracked) bool { return other != d && other.history.InMIG() }))
			d.rejudge(state.DeviceChange{})
		}
	}
}
