package health

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const powerLimit = 700

// workload is a job's use of a GPU. Each value is from 0 to 1.
type workload struct{ utilization, power, memory float64 }

var (
	idle     = workload{0, 0.1, 0}
	training = workload{1, 0.85, 0.9}
)

// simulatedGPU warms or cools toward a temperature that depends on its power and its cooling.
type simulatedGPU struct {
	*testDevice
	temperature, celsiusPerWatt, clock float64
}

// simulatedNode is eight GPUs in a room that is 8 C warmer by day.
type simulatedNode struct {
	gpus      []*simulatedGPU
	random    *rand.Rand
	anomalies map[int][]device.Deviation
	notOK     int
}

func newSimulatedNode(seed uint64) *simulatedNode {
	n := &simulatedNode{random: rand.New(rand.NewPCG(seed, 0)), anomalies: map[int][]device.Deviation{}}
	for range 8 {
		n.gpus = append(n.gpus, &simulatedGPU{testDevice: newGPU(), temperature: 30, celsiusPerWatt: 0.055 + 0.015*n.random.Float64(), clock: 1980})
	}
	return n
}

// run runs a job on the given number of GPUs, and leaves the other GPUs idle.
func (n *simulatedNode) run(job workload, gpus int, duration time.Duration) {
	for range duration / (10 * time.Second) {
		var siblings []Sibling
		for i, gpu := range n.gpus {
			w := job
			if i >= gpus {
				w = idle
			}
			watts := w.power * powerLimit * (1 + 0.03*n.random.NormFloat64())
			room := 25 + 4*math.Sin(gpu.now.Sub(booted).Hours()*math.Pi/12)
			gpu.temperature += 0.15 * (room + watts*gpu.celsiusPerWatt - gpu.temperature)
			s := gpu.read(values{
				device.Temperature: math.Round(gpu.temperature + n.random.NormFloat64()/2), device.TemperatureSlowdownLimit: 100,
				device.PowerDraw: watts, device.PowerLimit: powerLimit, device.GraphicsClock: gpu.clock,
				device.ComputeUtilization: w.utilization, device.MemoryUsed: w.memory * 80e9, device.MemoryTotal: 80e9,
			})
			if s.Fault.State != device.StateOK {
				n.notOK++
			}
			siblings = append(siblings, Sibling{Snapshot: &s, History: &gpu.history})
		}
		n.gpus[0].CompareSiblings(siblings)
		for i, gpu := range n.gpus {
			for _, anomaly := range gpu.history.TakeFindings().Anomalies {
				n.anomalies[i] = append(n.anomalies[i], anomaly.Deviation)
			}
		}
	}
}

func TestDayOfNormalJobsHasNoAnomaliesOrFaults(t *testing.T) {
	for seed := range uint64(4) {
		n := newSimulatedNode(seed)
		minutes := func(limit int) time.Duration { return time.Duration(1+n.random.IntN(limit)) * time.Minute }
		for n.gpus[0].now.Sub(booted) < 24*time.Hour {
			job := workload{0.7 + 0.3*float64(n.random.IntN(2)), 0.45 + 0.5*n.random.Float64(), 0.3 + 0.68*n.random.Float64()}
			gpus := 1 + n.random.IntN(8)
			n.run(idle, 0, minutes(30))
			n.run(workload{0.1, 0.17, job.memory / 2}, gpus, minutes(6))
			for range 1 + n.random.IntN(5) {
				n.run(job, gpus, minutes(40))
				n.run(workload{0, 0.17, job.memory}, gpus, minutes(3))
			}
		}
		assert.Empty(t, n.anomalies, "seed %d", seed)
		assert.Zero(t, n.notOK, "seed %d", seed)
	}
}

func TestFailingFanIsReportedOnce(t *testing.T) {
	for name, minutes := range map[string]int{"at once": 1, "over half an hour": 30} {
		n := newSimulatedNode(1)
		n.run(training, 8, 20*time.Minute)
		require.Empty(t, n.anomalies)
		for range minutes {
			n.gpus[2].celsiusPerWatt += 0.04 / float64(minutes)
			n.run(training, 8, time.Minute)
		}
		n.run(training, 8, 2*time.Hour)
		assert.Equal(t, map[int][]device.Deviation{2: {device.DeviationTemperature}}, n.anomalies, name)
	}
}

func TestEndOfAFaultIsNotAnAnomaly(t *testing.T) {
	gpu := newGPU()
	for _, brake := range []float64{0, 1, 0} {
		for range 12 {
			gpu.read(values{device.Temperature: 60, device.ComputeUtilization: 0.5, device.PowerBrake: brake})
		}
	}
	assert.Empty(t, gpu.history.TakeFindings().Anomalies)
}

func TestGPUSlowerThanItsSiblingsIsReported(t *testing.T) {
	n := newSimulatedNode(1)
	n.gpus[5].clock = 1100
	n.run(training, 8, time.Hour)
	assert.Equal(t, map[int][]device.Deviation{5: {device.DeviationSlowerThanSiblings}}, n.anomalies)
}

func TestFullUtilizationAtIdlePowerBecomesASuspectedStall(t *testing.T) {
	n := newSimulatedNode(1)
	busyWait := workload{1, 0.17, 0.9}
	n.run(training, 1, 20*time.Minute)
	n.run(busyWait, 1, 4*time.Minute)
	assert.Empty(t, n.anomalies)
	n.run(busyWait, 1, time.Hour)
	assert.Equal(t, map[int][]device.Deviation{0: {device.DeviationSuspectedStall}}, n.anomalies)
}
