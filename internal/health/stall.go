package health

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// A GPU that is always busy and draws less than stalledPower of its power limit is probably in a busy-wait loop.
const stalledUtilization, stalledPower = 0.99, 0.3

func (l load) spins() bool {
	return l.utilization >= stalledUtilization && l.power > 0 && l.power < stalledPower
}

// Spins reports whether a GPU is fully busy on little power, as it is while it waits in a collective.
func Spins(readings device.Readings) bool {
	current, _ := loadOf(readings)
	return current.spins()
}

// detectStall reports a suspected stall. The caller must check that the GPU has a process,
// because the utilization of a GPU with no process can also be stuck at 100%.
func (d *anomalyDetector) detectStall(config *Baselines, s *device.Snapshot, current load, findings *Findings) {
	if !current.spins() {
		d.endStall()
		return
	}
	if d.stalledSince.IsZero() {
		d.stalledSince = s.Time
	}
	if s.Time.Sub(d.stalledSince) >= config.StallAfter {
		draw, _ := s.Readings.Value(device.PowerDraw)
		limit, _ := s.Readings.Value(device.PowerLimit)
		d.report(s, findings, device.DeviationSuspectedStall, draw, limit)
	}
}

func (d *anomalyDetector) endStall() {
	d.stalledSince = time.Time{}
	d.active[device.DeviationSuspectedStall] = false
}

// CancelSuspectedStall withdraws a suspected stall. Call it if the GPU has no process. A stall can be reported again after [Baselines.StallAfter].
func (h *History) CancelSuspectedStall() { h.anomalies.endStall() }
