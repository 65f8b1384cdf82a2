package check

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func hostWith(backend device.Backend, parents ...string) *client.Devices {
	host := &client.Devices{}
	for i, parent := range parents {
		identity := device.Identity{ID: fmt.Sprint("GPU-", i), Backend: backend, Index: i, Parent: parent}
		host.Devices = append(host.Devices, device.Snapshot{Identity: identity, Fault: device.Fault{State: device.StateOK}})
	}
	return host
}

func TestTheDiagnosisNamesTheErrorAndHasNoDuration(t *testing.T) {
	host := hostWith(device.BackendCUDA, "", "")
	host.Devices[0].Fault = device.Fault{State: device.StateFailed, Reason: device.ReasonSilent}
	host.Devices[0].Message = "Considered hung after not responding for 1h2m3s: no\nanswer"
	assert.Equal(t, "GPU 0 Considered hung after not responding: no?answer", Node(host).Diagnosis)

	host.Devices[1].Fault = device.Fault{State: device.StateFailed, Reason: device.ReasonLost, Code: "79", Action: device.ActionRebootNode}
	host.Devices[1].Message = "Disconnected from the PCI bus: Xid 79 (Off the bus) for 5s"
	assert.Equal(t, "GPU 1 Xid 79 (Off the bus); action: reboot_node (and 1 more)", Node(host).Diagnosis)
}

func TestMinGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		host    *client.Devices
		minimum int
		want    Outcome
	}{
		"half of the GPUs":           {hostWith(device.BackendCUDA, "", ""), 4, Unfit},
		"no GPU":                     {hostWith(device.BackendCUDA), 1, Unfit},
		"every MIG instance":         {hostWith(device.BackendCUDA, "", "", "GPU-0", "GPU-0"), 3, Fit},
		"too few MIG instances":      {hostWith(device.BackendCUDA, "", "", "GPU-0", "GPU-0"), 4, Unfit},
		"AMD cards with partitions":  {hostWith(device.BackendDRM, "", ""), 16, Fit},
		"one AMD card of four fewer": {hostWith(device.BackendDRM, "", "", ""), 4, Unfit},
	} {
		criteria := Criteria{MinGPUs: c.minimum}
		assert.Equal(t, c.want, Summarize(criteria.Devices(c.host)).Outcome, name)
	}
}
