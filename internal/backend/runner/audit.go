package runner

import (
	"fmt"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
)

// startBusCheck compares the PCI bus with the driver's list, if that list has changed.
// It has a goroutine of its own, because a kernel module's files can block.
func (w *worker) startBusCheck() {
	d := &w.devices
	if d.auditor == nil || !d.busCheckDue || d.busCheckRunning || !w.isComplete() {
		return
	}
	var known []string
	hidden := 0
	for _, s := range d.slots {
		if s.identified {
			known = append(known, s.identity.PCIAddress)
		} else if s.hidden {
			hidden++
		}
	}
	for i := range d.missing {
		known = append(known, d.missing[i].identity.PCIAddress)
	}
	for i := range d.failedBefore {
		known = append(known, d.failedBefore[i].PCIAddress)
	}
	d.busCheckDue = false
	// A device that gave no address could be any card.
	if slices.Contains(known, "") {
		return
	}
	d.busCheckRunning = true
	go func() {
		cards := d.auditor.UnlistedCards(known, hidden)
		w.mu.Lock()
		defer w.mu.Unlock()
		d.busCheckRunning = false
		if !d.busCheckDue && d.setUnlisted(cards) {
			signal(w.reportDue)
		}
	}()
}

// setUnlisted stores the result of a check of the PCI bus, and reports whether it changes the next report.
func (d *devices) setUnlisted(cards []health.Observation) bool {
	changed := len(d.unlisted) > 0 || len(cards) > 0
	d.unlisted = nil
	if len(d.unidentified()) == 0 {
		d.unlisted = cards
	} else if len(cards) == 1 {
		d.locateUnidentified(cards[0].PCIAddress)
	}
	return changed
}

func (d *devices) unidentified() []*slot {
	return slices.DeleteFunc(slices.Clone(d.slots), func(s *slot) bool { return s.identified || s.hidden })
}

// locateUnidentified gives the address of a card that is not listed to the only device that failed before
// it was identified, and reports whether there is such a device. With its address, the kernel's errors reach it.
func (d *devices) locateUnidentified(address string) bool {
	unidentified := d.unidentified()
	if len(unidentified) != 1 || unidentified[0].identity.ID == "" {
		return false
	}
	unidentified[0].identity.PCIAddress = address
	return true
}

// devicesNeverFound returns a vanished device for each one that the configuration expects and nothing else accounts for.
func (d *devices) devicesNeverFound() []health.Observation {
	auditor, counts := d.auditor.(backend.CountingAuditor)
	if !counts {
		return nil
	}
	var short []health.Observation
	expected := auditor.ExpectedCount()
	for n := 1; n <= expected-len(d.slots)-len(d.missing)-len(d.failedBefore)-len(d.unlisted); n++ {
		detail := fmt.Sprintf("expected_count is %d and the driver lists %d", expected, len(d.slots))
		short = append(short, health.Observation{Identity: auditor.MissingDevice(n), Outage: health.Outage{Reason: device.ReasonVanished, Detail: detail}})
	}
	return short
}
