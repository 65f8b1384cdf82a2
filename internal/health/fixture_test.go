package health

import (
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

type values map[device.Sensor]float64

var booted = time.Unix(1000, 0)

// testDevice is one device, read once every ten seconds.
type testDevice struct {
	*Assessor
	identity device.Identity
	history  History
	now      time.Time
}

func newGPU() *testDevice {
	return &testDevice{Assessor: newAssessor(DefaultConfig()), identity: device.Identity{Kind: device.KindGPU, Backend: device.BackendCUDA}, now: booted.Add(time.Hour)}
}

func newAssessor(config Config) *Assessor {
	return NewAssessor(config, map[device.Backend]Formula{device.BackendCUDA: GPUFormula(&config.Steps, &config.Weights.CUDA)}, booted)
}

func (d *testDevice) observe(observation Observation) device.Snapshot {
	d.now = d.now.Add(10 * time.Second)
	observation.Identity = d.identity
	observation.Time = d.now
	return d.Assess(&observation, &d.history)
}

func (d *testDevice) read(v values) device.Snapshot {
	var readings device.Readings
	for sensor, value := range v {
		readings.Add(sensor, value)
	}
	return d.observe(Observation{Readings: readings})
}

func (d *testDevice) failRead(reason device.Reason) device.Snapshot {
	return d.observe(Observation{Outage: Outage{Reason: reason}})
}

func (d *testDevice) recordError(code string, count int) {
	d.RecordError(&CountedError{Error: device.Error{Time: d.now, Code: code, Source: device.SourceKernelLog}, Count: count}, &d.history)
}

func (d *testDevice) replayError(code string) {
	d.RecordError(&CountedError{Error: device.Error{Time: booted, Code: code, Source: device.SourceKernelLog, Replayed: true}, Count: 1}, &d.history)
}

func newCPU() *testDevice {
	d := newGPU()
	d.identity.Kind = device.KindCPU
	return d
}

// fault returns the verdict between reads.
func (d *testDevice) fault() device.Fault {
	fault, _ := d.history.verdict(d.now)
	return fault
}
