package health

import (
	"cmp"
	"fmt"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// The codes in this file are those of nvml.h.

// The values of [device.FabricState].
const fabricNotStarted, fabricInProgress, fabricCompleted = 1, 2, 3

// The values of [device.FabricHealthSummary].
const summaryUnhealthy, summaryLimitedCapacity = 2, 3

// healthMask is [device.FabricHealthMask]. Most of its fields have two bits: 0 is
// unsupported, 1 is true and 2 is false. So a healthy GPU's mask is usually not 0.
type healthMask uint32

// The positions of the fields of a healthMask.
const degradedBandwidth, routeRecovery, routeUnhealthy, accessTimeoutRecovery, configuration = 0, 2, 4, 6, 8

func (m healthMask) isTrue(position int) bool { return m>>position&0x3 == 1 }

func (m healthMask) isRecovering() bool {
	return m.isTrue(routeRecovery) || m.isTrue(accessTimeoutRecovery)
}

// misconfiguration returns "" if the configuration is correct or is not reported.
func (m healthMask) misconfiguration() string {
	code := m >> configuration & 0xf
	if code <= 1 {
		return ""
	}
	return cmp.Or(misconfigurations[code], fmt.Sprint("code ", code))
}

var misconfigurations = map[healthMask]string{
	2: "wrong system GUID", 3: "wrong chassis serial number", 4: "no partition", 5: "too few NVLinks",
	6: "incompatible GPU firmware", 7: "invalid location", 8: "invalid GPU state",
}

// fabricHealth is zero until the registration has ended, because the driver's values mean nothing before that.
type fabricHealth struct {
	mask            healthMask
	status, summary float64
}

func (e *evidence) fabricHealth() (fabric fabricHealth, known bool) {
	state, known := e.Readings.Value(device.FabricState)
	if state == fabricCompleted {
		mask, _ := e.Readings.Value(device.FabricHealthMask)
		fabric.mask = healthMask(mask)
		fabric.status, _ = e.Readings.Value(device.FabricStatus)
		fabric.summary, _ = e.Readings.Value(device.FabricHealthSummary)
	}
	return fabric, known
}

func fabricUnhealthy(e *evidence) finding {
	switch fabric, known := e.fabricHealth(); {
	case fabric.status != 0:
		return found("the registration ended with NVML error %.0f", fabric.status)
	case fabric.mask.isTrue(routeUnhealthy):
		return found("a route is unhealthy")
	case fabric.mask.misconfiguration() != "":
		return found("it is misconfigured (%s)", fabric.mask.misconfiguration())
	case fabric.summary == summaryUnhealthy && !fabric.mask.isRecovering() && !fabric.mask.isTrue(degradedBandwidth):
		return found("the driver gives no cause")
	default:
		return finding{known: known}
	}
}

func fabricBandwidthDegraded(e *evidence) finding {
	fabric, known := e.fabricHealth()
	if fabric.mask.isTrue(degradedBandwidth) || fabric.summary == summaryLimitedCapacity {
		return found("its bandwidth is reduced")
	}
	return finding{known: known}
}

func fabricRecovering(e *evidence) finding {
	fabric, known := e.fabricHealth()
	if fabric.mask.isRecovering() {
		return found("a recovery has not ended")
	}
	return finding{known: known}
}

// fabricNotReady allows "not started" for a GPU with no NVSwitch, which has no fabric to register with.
func fabricNotReady(e *evidence) finding {
	var result finding
	switch state, known := e.Readings.Value(device.FabricState); {
	case state == fabricInProgress:
		result = found("the registration is still in progress: check Fabric Manager, or the switch trays' software")
	case state == fabricNotStarted && (e.history.nvlinks.hostHasSwitch || endsAtSwitch(e.Readings)):
		result = found("the registration has not started: check Fabric Manager, or the switch trays' software")
	default:
		return finding{known: known}
	}
	switch {
	case e.hostIsStarting:
		return result.withState(device.StateUnknown)
	case e.lasted >= e.limits.FabricNotReadyFor:
		return result.withState(device.StateFailed)
	default:
		return result
	}
}
