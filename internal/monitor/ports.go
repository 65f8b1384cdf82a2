package monitor

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// portSet is what is known about a backend's ports besides those that are reported.
type portSet struct {
	// unused has the names of the ports that have no link and were never active, by id.
	unused map[string]string
	// storedCount is the number of ports that were active before the collector started.
	// notListedYet has the ids of those that the backend has not listed since.
	storedCount  int
	notListedYet map[string]bool
	// missingDue is true until the missing ports have been assessed in this collection.
	missingDue bool
}

// restorePorts adds the ports that were active before the collector started, so that they are missed if they are not listed.
func (b *trackedBackend) restorePorts() {
	b.ports = &portSet{notListedYet: map[string]bool{}, missingDue: true}
	b.byID = map[string]*trackedDevice{}
	stored := b.monitor.settings.Stored
	for _, id := range slices.Sorted(maps.Keys(stored)) {
		if port := stored[id]; port.Health.Port.WasActive && b.monitor.settings.Runner.Filter.Wants(&port.Identity) {
			b.byID[id] = b.newDevice(port.Identity)
			b.devices = append(b.devices, b.byID[id])
			b.ports.notListedYet[id] = true
		}
	}
	b.ports.storedCount = len(b.devices)
}

// selectPorts removes the unused ports from a report, and adds the missing ones.
func (b *trackedBackend) selectPorts(lister backend.PortLister, report *runner.Report) {
	if b.ports == nil {
		b.restorePorts()
	}
	listed := make(map[string]bool, len(report.Devices))
	unused := map[string]string{}
	report.Devices = slices.DeleteFunc(report.Devices, func(port health.Observation) bool {
		listed[port.ID] = true
		delete(b.ports.notListedYet, port.ID)
		if b.isInUse(&port) {
			return false
		}
		unused[port.ID] = port.Name
		return true
	})
	b.ports.unused = unused
	b.addMissingPorts(lister, report, listed)

	if report.Presence == runner.Up && len(report.Devices) == 0 && !b.monitor.settings.Runner.Named {
		report.Presence = runner.Absent
	}
	if report.Problem.Reason == device.ReasonNone && len(unused) > 0 {
		report.Problem.Detail = "ports that are not in use, because they have never been up: " + strings.Join(slices.Sorted(maps.Values(unused)), ", ")
	}
}

func (b *trackedBackend) isInUse(port *health.Observation) bool {
	if d := b.byID[port.ID]; d != nil && d.history.PortWasActive() {
		return true
	}
	if port.Time.IsZero() || port.Outage.Reason != device.ReasonNone {
		_, wasUnused := b.ports.unused[port.ID]
		return !wasUnused
	}
	linkUp, _ := port.Readings.Value(device.PortLinkUp)
	return linkUp > 0
}

// addMissingPorts adds, as not active, each port that was active and is not listed, and a placeholder for each port short of the expected count.
func (b *trackedBackend) addMissingPorts(lister backend.PortLister, report *runner.Report, listed map[string]bool) {
	var now time.Time
	if report.Complete && b.ports.missingDue {
		b.ports.missingDue = false
		now = time.Now()
	}
	add := func(identity device.Identity) {
		report.Devices = append(report.Devices, health.Observation{Identity: identity, Time: now, Readings: device.Readings{{Sensor: device.PortActive}}})
		report.Answered = report.Answered || report.Complete
		if report.Presence == runner.Absent {
			report.Presence = runner.Up
		}
	}
	// PCI addresses can change between boots. If as many ports are in use as before, the new ones have replaced the old.
	replaced := report.Complete && len(report.Devices) >= b.ports.storedCount
	for _, d := range b.devices {
		switch port := d.snapshot.Identity; {
		case listed[port.ID], !d.history.PortWasActive():
		case replaced && b.ports.notListedYet[port.ID], lister.IsReassigned(port.PCIAddress):
		default:
			add(port)
		}
	}
	for n := range lister.ExpectedPorts() - len(report.Devices) {
		placeholder := device.Identity{ID: fmt.Sprint(report.Backend, "-missing-", n+1), Kind: device.KindPort, Backend: report.Backend, Index: -1}
		if b.monitor.settings.Runner.Filter.Wants(&placeholder) {
			add(placeholder)
		}
	}
}

// stopExpectingPort ends the incident of a port that is no longer reported.
func (d *trackedDevice) stopExpectingPort() {
	delete(d.backend.monitor.settings.Stored, d.snapshot.ID)
	d.snapshot.Fault = device.Fault{State: device.StateOK}
	d.publish(state.DeviceChange{})
}

// compareRates uses the latest snapshot of every port, because a slow port is reported by itself.
func (b *trackedBackend) compareRates() {
	ports := make([]health.Sibling, len(b.devices))
	for i, d := range b.devices {
		ports[i] = health.Sibling{Snapshot: &d.snapshot, History: &d.history}
	}
	health.CompareRates(ports)
}
