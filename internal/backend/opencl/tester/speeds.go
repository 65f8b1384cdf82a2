package tester

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const measureTime = 30 * time.Millisecond

// samplers returns, for each [Speed], a function that measures it once and verifies the result.
func (s *session) samplers() []func() (float64, error) {
	return []func() (float64, error){Compute: s.sampleCompute, Memory: s.sampleMemory, HostCopy: s.sampleHostCopy}
}

func (s *session) measure(speed Speed) (m Measurement, err error) {
	s.reportStep("measuring its speed")
	sample := s.samplers()[speed]
	waitedBefore := waitedForProcessor()
	began := time.Now()
	for m.Value == 0 || time.Since(began) < measureTime {
		value, err := sample()
		if err != nil {
			return m, err
		}
		m.Value = max(m.Value, value)
	}
	m.HostBusy = waitedForProcessor()-waitedBefore > time.Since(began)/4
	return m, nil
}

// waitedForProcessor returns how long this process's threads have been ready to run without running, or 0 if the system does not say.
func waitedForProcessor() (total time.Duration) {
	paths, _ := filepath.Glob("/proc/self/task/*/schedstat") // The pattern is valid.
	for _, path := range paths {
		var running, waiting time.Duration
		_, _ = fmt.Sscan(host.ReadText(path), &running, &waiting)
		total += waiting
	}
	return total
}

func (s *session) sampleMemory() (float64, error) {
	p := pattern{seed: rand.Uint32(), keep: allBits}
	writing, err := s.fillBlock(0, p)
	if err != nil {
		return 0, err
	}
	reading, err := s.checkBlock(0, p)
	return 2 * float64(s.blockSize) / (writing + reading).Seconds(), err
}

func (s *session) sampleHostCopy() (float64, error) {
	// A copy that does nothing must not find the right values already there.
	s.sent[0]++
	clear(s.received)
	began := time.Now()
	if result := s.enqueueWriteBuffer(s.queue, s.blocks[0], blocking, 0, MinBlockSize, &s.sent[0], 0, 0, 0); result != 0 {
		return 0, result.err("clEnqueueWriteBuffer")
	}
	received, err := s.read(s.blocks[0], len(s.sent))
	if err != nil {
		return 0, err
	}
	elapsed := time.Since(began)
	for i, want := range s.sent {
		if received[i] != want {
			return 0, wrongValue{fmt.Errorf("data that was copied to memory and back has wrong bits (0x%08x) at byte %d", received[i]^want, i*wordSize)}
		}
	}
	return 2 * MinBlockSize / elapsed.Seconds(), nil
}
