package recovery

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// driverServices are the process names of services that keep every GPU open and do no work on it. They never exit, so a step cannot wait for them.
var driverServices = []string{
	"nvidia-persiste", "nvidia-powerd", "nvidia-imex", "nvidia-device-p", "nv-fabricmanage", "nv-hostengine", "dcgm-exporter",
}

// openDescriptorReason is for a GPU whose processes the driver cannot list. It returns
// why the GPU may be in use, or "" if no process has its device file open.
func (m *Manager) openDescriptorReason(gpu *device.Snapshot) string {
	label := inventory.Label(&gpu.Identity)
	node := `nvidia\d+`
	if gpu.Node != "" {
		node = regexp.QuoteMeta(gpu.Node)
	}
	// A container's device file can have another directory, and a removed one has a suffix.
	holders, err := m.Root.Holders(regexp.MustCompile(`/dev/` + node + `( \(deleted\))?$`))
	if err != nil {
		reason := fmt.Sprintf("the driver cannot list the processes on %s, and /proc does not show them", label)
		m.Problems.Set(client.ProblemPermission, problemSubject, fmt.Sprintf("A recovery step waits because %s: %v", reason, err))
		return reason
	}
	m.Problems.Clear(client.ProblemPermission, problemSubject)
	for _, holder := range holders {
		if !slices.Contains(driverServices, holder.Name) {
			return label + " has a process"
		}
	}
	return ""
}
