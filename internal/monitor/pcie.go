package monitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// maxPCIeRecords is far more than a real host needs. It limits the memory that a file of invented records can use.
const maxPCIeRecords = 1 << 14

// pcieRecord is an error or a recovery. Its DeviceID is the address of the port or the device that reported it.
type pcieRecord struct {
	kernellog.Error
	// serial gives the order of the records.
	serial uint64
	// total is the value of the count that a fatal error was found in, if it was.
	total uint64
}

// pcieFaultCodes are the codes that start or end a fault.
var pcieFaultCodes = []string{health.PCIeFatal, health.PCIeRecoveryFailed, health.PCIeRecovered}

type pcieKey struct{ address, code string }

// pcieBus is what is known about the errors on the bus. The monitor's lock guards it.
type pcieBus struct {
	// latest holds the records that start or end a fault, also for devices that are listed later.
	latest map[pcieKey]pcieRecord
	serial uint64
	// lastUncorrected is the error that a recovery is most likely about.
	lastUncorrected device.Error
	// logReplayed is true once the kernel log has been read to its end. logHasFatalErrors is true if the
	// fatal errors so far are known from the log, which also has their recoveries.
	logReplayed, logHasFatalErrors bool
	// countsDue signals a collection with no kernel log. countsWanted asks for a read of the counts before the next one.
	countsDue, countsWanted chan struct{}
}

// pciePlace is a device's place on the bus, and the errors that it has been given.
type pciePlace struct {
	// path stays when the device leaves the bus.
	path inventory.PCIPath
	// applied is the serial of the last record in [pcieBus.latest] that the device has been given.
	applied uint64
	// awaitsRecovery is true from an uncorrected error until the kernel recovers the device.
	awaitsRecovery bool
	// fatalCounts is [state.Device.FatalPCIeCounts].
	fatalCounts map[string]uint64
}

// locate finds the place of a device that is new, or may have moved, and gives it the faults of that place.
func (d *trackedDevice) locate() {
	m := d.backend.monitor
	path := inventory.PCIPathOf(m.settings.Root, d.snapshot.PCIAddress)
	if slices.Equal(path, d.pcie.path) || (len(path) == 1 && slices.Contains(d.pcie.path, path[0])) {
		return
	}
	d.pcie.path = path
	signal(m.pcie.countsWanted)
	if m.pcie.logReplayed || !m.kernelLog.Up {
		d.applyPCIeRecords()
	}
}

// KernelLogReplayed is called when the kernel log has been read to its end. continues is true if an earlier collector read its start.
func (m *Monitor) KernelLogReplayed(continues bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pcie.logReplayed = true
	m.pcie.logHasFatalErrors = m.pcie.logHasFatalErrors || continues
	signal(m.pcie.countsWanted)
	for d := range m.devices {
		d.applyPCIeRecords()
	}
}

// recordLoggedPCIe takes a record of the kernel log.
func (m *Monitor) recordLoggedPCIe(err *kernellog.Error) {
	last := &m.pcie.lastUncorrected
	switch err.Code {
	case health.PCIeFatal:
		m.pcie.logHasFatalErrors = true
		*last = err.Error
	case health.PCIeNonFatal:
		*last = err.Error
	case health.PCIeRecoveryFailed:
		// The kernel names the port and every function below it, but after a non-fatal error it has not reset the others.
		if last.Code == health.PCIeNonFatal && err.Time.Sub(last.Time) < burstGap {
			err.DeviceID = last.DeviceID
		}
	}
	m.recordPCIe(pcieRecord{Error: *err})
}

// recordPCIe gives a record to the devices at or below its address.
func (m *Monitor) recordPCIe(r pcieRecord) {
	startsOrEndsFault := slices.Contains(pcieFaultCodes, r.Code)
	if startsOrEndsFault {
		m.pcie.keep(r)
	}
	for d := range m.devices {
		switch {
		case !slices.Contains(d.pcie.path, r.DeviceID):
		case !startsOrEndsFault:
			d.recordPCIeError(r)
		case r.Replayed && r.Source == device.SourceKernelLog:
			// The rest of the log may have its recovery.
		default:
			d.applyPCIeRecords()
		}
	}
}

func (b *pcieBus) keep(r pcieRecord) {
	if len(b.latest) >= maxPCIeRecords {
		clear(b.latest)
	}
	b.serial++
	r.serial = b.serial
	b.latest[pcieKey{r.DeviceID, r.Code}] = r
}

// endFaults keeps the faults so far from a device that is given its records later, as when it is listed again.
func (b *pcieBus) endFaults(address string) { b.keep(newPCIeRecord(address, health.PCIeRecovered, 0)) }

// applyPCIeRecords gives the device the new records of its place, from the last recovery on.
func (d *trackedDevice) applyPCIeRecords() {
	bus := &d.backend.monitor.pcie
	var records []pcieRecord
	for _, address := range d.pcie.path {
		for _, code := range pcieFaultCodes {
			if r := bus.latest[pcieKey{address, code}]; r.serial > d.pcie.applied {
				records = append(records, r)
			}
		}
	}
	slices.SortFunc(records, func(a, b pcieRecord) int { return cmp.Compare(a.serial, b.serial) })
	isRecovery := func(r pcieRecord) bool { return r.Code == health.PCIeRecovered }
	for i, r := range records {
		d.pcie.applied = r.serial
		switch {
		case slices.ContainsFunc(records[i+1:], isRecovery):
		case isRecovery(r):
			d.pcie.awaitsRecovery = false
			d.history.EndPCIeFaults()
			d.updateVerdict(state.DeviceChange{})
		default:
			d.recordPCIeError(r)
		}
	}
}

func (d *trackedDevice) recordPCIeError(r pcieRecord) {
	if r.total > 0 {
		if r.Replayed && r.total <= d.pcie.fatalCounts[r.DeviceID] {
			return
		}
		d.pcie.fatalCounts[r.DeviceID] = r.total
		d.history.MarkChanged()
	}
	// A failed recovery is part of the error before it.
	if r.Code == health.PCIeRecoveryFailed && d.pcie.awaitsRecovery {
		r.Count = 0
	}
	d.pcie.awaitsRecovery = d.pcie.awaitsRecovery || r.Code != health.PCIeCorrected
	r.DeviceID = d.snapshot.ID
	if r.UID != "" {
		r.UID = uuid.NewSHA1(uuid.NameSpaceOID, []byte(r.UID+r.DeviceID)).String()
	}
	d.backend.monitor.record(&r.Error)
}

func newPCIeRecord(address, code string, count uint64) pcieRecord {
	err := device.Error{DeviceID: address, Code: code, Time: time.Now(), Source: device.SourceCounter}
	return pcieRecord{Error: kernellog.Error{CountedError: health.CountedError{Error: err, Count: int(count)}}}
}
