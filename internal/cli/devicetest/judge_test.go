package devicetest

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/opencl/tester"
)

func hostWith(gpus ...device.Snapshot) client.Devices {
	for i := range gpus {
		gpus[i].ID = []string{"GPU-a", "GPU-b"}[i]
		gpus[i].Availability = device.AvailabilityOnline
	}
	return client.Devices{Devices: gpus}
}

func usedBy(pid int) device.Snapshot {
	return device.Snapshot{Tenants: device.Tenants{Processes: []device.Process{{PID: pid, Name: "python"}}}}
}

func TestWhatHappensDuringATestDecidesIt(t *testing.T) {
	xid := func(e device.Error) device.Snapshot {
		e.Time = time.Now()
		e.Code = "13"
		e.Meaning = "meaning"
		e.State = max(e.State, device.StateOK)
		return device.Snapshot{LastError: e}
	}
	verdict := func(reason device.Reason) device.Snapshot {
		return device.Snapshot{Fault: device.Fault{State: device.StateDegraded, Reason: reason}, Message: "too hot"}
	}
	slow := deviceFault{errors.New("slow")}
	for name, c := range map[string]struct {
		subject   subject
		after     device.Snapshot
		otherGPU  device.Snapshot
		unchanged bool
		outcome   Outcome
		reason    string
	}{
		"an error":             {after: xid(device.Error{Executable: "devicehealth"}), outcome: Failed, reason: "Xid 13 (meaning) occurred during the test"},
		"an error and a crash": {subject: subject{Result: Result{Outcome: Unknown}}, after: xid(device.Error{}), outcome: Failed, reason: "Xid 13"},
		"an earlier error":     {after: xid(device.Error{}), unchanged: true},
		"a replayed error":     {after: xid(device.Error{Replayed: true})},
		"a corrected error":    {after: xid(device.Error{Class: "corrected_error"})},
		"another GPU's error":  {otherGPU: xid(device.Error{})},
		"another program's":    {after: xid(device.Error{Executable: "python"}), outcome: Unknown, reason: "another program (python)"},
		"a fatal error":        {after: xid(device.Error{Executable: "python", State: device.StateFailed}), outcome: Failed, reason: "Xid 13"},
		"a killed probe":       {subject: subject{Result: Result{Outcome: Unknown}}, after: xid(device.Error{Class: "application_stopped"}), outcome: Unknown},
		"overheating":          {after: verdict(device.ReasonOverheating), outcome: Failed, reason: "it became degraded during the test: too hot"},
		"an earlier verdict":   {after: verdict(device.ReasonOverheating), unchanged: true},
		"the fabric":           {after: verdict(device.ReasonFabricDegraded)},
		"slow":                 {subject: subject{slow: slow}, otherGPU: usedBy(os.Getpid()), outcome: Failed, reason: "slow"},
		"slow and shared":      {subject: subject{slow: slow}, after: usedBy(os.Getpid()), outcome: Unknown, reason: "(python) began to use it"},
		"a shared bus":         {subject: subject{slow: slow, slowSpeed: tester.HostCopy}, otherGPU: usedBy(os.Getpid()), outcome: Unknown, reason: "PCIe switch"},
	} {
		t.Run(name, func(t *testing.T) {
			before := hostWith(device.Snapshot{}, device.Snapshot{})
			after := hostWith(c.after, c.otherGPU)
			if c.unchanged {
				before = after
			}
			r := &run{Request: &Request{Host: &before, RootPath: "/"}}
			// Either source is enough.
			for _, state := range []*hostState{{known: after}, {local: after}} {
				s := c.subject
				s.ID = "GPU-a"
				r.judge(&s, &hostState{before, before}, state)
				assert.Equal(t, c.outcome, s.Outcome)
				assert.Contains(t, s.Reason, c.reason)
			}
		})
	}
}
