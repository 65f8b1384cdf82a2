package monitor

import (
	"context"
	"slices"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// rootCountLead is how long the count of a root port can be ahead of that of the port below it that had the error.
const rootCountLead = 100 * time.Millisecond

// followPCIeCounts reads the kernel's counts of PCIe errors at every collection while there is no kernel log.
// With a log it reads them only for new devices, because the log may have lost its oldest records.
func (m *Monitor) followPCIeCounts(ctx context.Context) {
	var counts *pcieCounts
	for {
		wanted := false
		select {
		case <-m.pcie.countsDue:
		case <-m.pcie.countsWanted:
			wanted = true
		case <-ctx.Done():
			return
		}
		paths, hasLog := m.pathsToCount(wanted)
		if hasLog || counts == nil {
			counts = newPCIeCounts(m.settings.Root)
		}
		m.recordCounted(counts.read(paths))
		if hasLog {
			// If the log is lost later, the errors that it has shown meanwhile must not count again.
			counts = nil
		}
	}
}

func (m *Monitor) pathsToCount(wanted bool) (paths []inventory.PCIPath, hasLog bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kernelLog.Up && (!wanted || !m.pcie.logReplayed) {
		return nil, true
	}
	for d := range m.devices {
		if d.pcie.path != nil {
			paths = append(paths, d.pcie.path)
		}
	}
	return paths, m.kernelLog.Up
}

func (m *Monitor) recordCounted(records []pcieRecord) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range records {
		if !r.Replayed || !m.pcie.logHasFatalErrors {
			m.recordPCIe(r)
		}
	}
}

// pcieCounts turns the increases of the counts into records. Of the errors before the first read, only the fatal ones matter.
type pcieCounts struct {
	root host.Root
	// last and lastAtRoot hold the counts of the last read, by address.
	last       map[string]inventory.AERCounts
	lastAtRoot map[string]uint64
}

func newPCIeCounts(root host.Root) *pcieCounts {
	return &pcieCounts{root: root, last: map[string]inventory.AERCounts{}, lastAtRoot: map[string]uint64{}}
}

func (c *pcieCounts) read(paths []inventory.PCIPath) (records []pcieRecord) {
	done := map[string]bool{}
	for _, path := range paths {
		if !done[path[0]] {
			records = append(records, c.readRoot(path[0], paths)...)
		}
		for _, address := range path {
			if !done[address] {
				done[address] = true
				records = append(records, c.readDevice(address)...)
			}
		}
	}
	return records
}

func (c *pcieCounts) readDevice(address string) (records []pcieRecord) {
	now := inventory.PCIDeviceAt(c.root, address).AERCounts()
	before, known := c.last[address]
	c.last[address] = now
	if known && now.Corrected > before.Corrected {
		records = append(records, newPCIeRecord(address, health.PCIeCorrected, now.Corrected-before.Corrected))
	}
	if known && now.NonFatal > before.NonFatal {
		records = append(records, newPCIeRecord(address, health.PCIeNonFatal, now.NonFatal-before.NonFatal))
	}
	if now.Fatal > before.Fatal {
		r := newPCIeRecord(address, health.PCIeFatal, now.Fatal-before.Fatal)
		r.Replayed = !known
		r.total = now.Fatal
		records = append(records, r)
	}
	return records
}

// readRoot finds the fatal errors that only a root port has counted, as the kernel does not read an
// endpoint's status after one. They fail the devices below the port unless it also has others, such as a disk.
func (c *pcieCounts) readRoot(address string, paths []inventory.PCIPath) (records []pcieRecord) {
	port := inventory.PCIDeviceAt(c.root, address)
	total := port.FatalErrorsAtRoot()
	before, known := c.lastAtRoot[address]
	c.lastAtRoot[address] = total
	if total <= before {
		return nil
	}
	if known {
		time.Sleep(rootCountLead)
	}
	code := health.PCIeFatal
	for _, d := range append(port.Below(), port) {
		records = append(records, c.readDevice(d.Address())...)
		isReported := func(path inventory.PCIPath) bool { return inventory.SameCard(path[len(path)-1], d.Address()) }
		if d != port && !d.IsBridge() && !slices.ContainsFunc(paths, isReported) {
			code = health.PCIeFatalUnlocated
		}
	}
	unlocated := total - before
	for _, r := range records {
		if r.Code == health.PCIeFatal {
			unlocated -= min(unlocated, uint64(r.Count))
		}
	}
	if unlocated == 0 {
		return records
	}
	r := newPCIeRecord(address, code, unlocated)
	r.Replayed = !known
	r.total = total
	return append(records, r)
}
