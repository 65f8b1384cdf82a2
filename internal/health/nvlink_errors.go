package health

import "github.com/devicehealthreceiver/devicehealthreceiver/device"

// nvlinkErrorCounters lists the counters whose increase is a fault.
var nvlinkErrorCounters = [...]struct {
	sensor device.Sensor
	name   string
	// normal is true for errors that healthy links also have. They are a fault only from a rate.
	normal bool
}{
	{device.NVLinkCRCErrors, "CRC errors", true},
	{device.NVLinkReceiveErrors, "receive errors", true},
	{device.NVLinkEffectiveErrors, "effective errors", true},
	{device.NVLinkRecoveryErrors, "recoveries", false},
	{device.NVLinkReplayErrors, "replays", false},
	{device.NVLinkIntegrityErrors, "integrity errors", false},
	{device.NVLinkSymbolErrors, "symbol errors", false},
}

func nvlinkErrors(e *evidence) finding {
	anyKnown := false
	for _, counter := range nvlinkErrorCounters {
		perSecond, known := e.rate(counter.sensor)
		anyKnown = anyKnown || known
		if perSecond > 0 && (!counter.normal || perSecond >= e.limits.NVLinkErrors) {
			return found("%.1f NVLink %s a second", perSecond, counter.name)
		}
	}
	for _, sensor := range [...]device.Sensor{device.NVLinkEffectiveBitErrorRate, device.NVLinkSymbolBitErrorRate} {
		rate, known := e.Readings.Value(sensor)
		anyKnown = anyKnown || known
		if rate > e.limits.NVLinkBitErrorRate {
			return found("an NVLink has a bit error rate of %.2g", rate)
		}
	}
	return finding{known: anyKnown}
}

// linkRecoveryFailed counts a failure from before the first read only while a link is down. A later failure counts until a reset.
func linkRecoveryFailed(e *evidence) finding {
	failures, known := e.Readings.Value(device.NVLinkFailedRecoveries)
	if failures == 0 {
		return finding{known: known}
	}
	perSecond, _ := e.rate(device.NVLinkFailedRecoveries)
	down, _ := e.Readings.Value(device.NVLinksDown)
	if perSecond > 0 || down > 0 || e.lasted > 0 {
		return found("an NVLink failed to recover")
	}
	return finding{known: true}
}
