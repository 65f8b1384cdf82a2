package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

const uncorrectedCounterCode = "ecc_uncorrected"

// errorCounters maps each of a device's error counters to an error code. Only an increase is an
// error, because the value at the first read may be years old.
// RecordError requires that the counter of corrected errors is first.
var errorCounters = [...]struct {
	sensor device.Sensor
	code   string
	// uncorrected is true for a counter that an uncorrectable memory error increases.
	uncorrected bool
}{
	{device.CorrectedErrors, "ecc_corrected", false},
	{device.UncorrectedErrors, uncorrectedCounterCode, true},
	{device.RowsRemappedCorrected, "row_remapped", false},
	{device.RowsRemappedUncorrected, "row_remapped", true},
	{device.PagesRetiredCorrected, "page_retired", false},
	{device.PagesRetiredUncorrected, "page_retired", true},
	{device.Restarts, "gpu_restart", false},
	{device.DeferredErrors, "amd_ras_deferred", false},
}

func (a *Assessor) recordCounterIncreases(s *device.Snapshot, history *History) {
	alreadyReported := history.containedSince(history.countersReadAt)
	history.countersReadAt = s.Time
	for i, counter := range errorCounters {
		value, ok := s.Readings.Value(counter.sensor)
		if !ok {
			continue
		}
		if before := history.lastErrorCounters[i]; before != nil && value > *before {
			o := CountedError{
				Error: device.Error{DeviceID: s.ID, Time: s.Time, Code: counter.code, Source: device.SourceCounter},
				Count: int(value - *before), contained: alreadyReported || showsContainment(s.Readings),
			}
			a.RecordError(&o, history)
			if !alreadyReported || !counter.uncorrected {
				history.findings.Errors = append(history.findings.Errors, o)
			}
		}
		history.lastErrorCounters[i] = &value
	}
}
