//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// maxCallsPerCollection is the most NVML calls that one collection should make for a GPU with MIG off.
	maxCallsPerCollection = 30
	// minSleepTime is the shortest time off the CPU that counts as sleeping.
	minSleepTime = time.Millisecond
	// traceHeader names the fields that native/trace.c writes.
	traceHeader = "# function gpu began_unix_ns took_ns cpu_ns voluntary_switches result\n"
)

// call is one call to NVML.
type call struct {
	name              string
	gpu               int
	at                time.Time
	duration, cpu     time.Duration
	voluntarySwitches int
	result            int
}

// slept reports whether the call waited voluntarily. Preemption does not count.
func (c call) slept() bool { return c.voluntarySwitches > 0 && c.duration-c.cpu >= minSleepTime }

func parseCalls(trace string) (calls []call) {
	for line := range strings.Lines(trace) {
		var c call
		var at int64
		// The wait for events and the samples of the PCIe rate run on their own threads, and are not part of a collection.
		_, err := fmt.Sscan(line, &c.name, &c.gpu, &at, &c.duration, &c.cpu, &c.voluntarySwitches, &c.result)
		if err == nil && !strings.HasPrefix(c.name, "nvmlEventSetWait") && c.name != "nvmlDeviceGetPcieThroughput" {
			c.at = time.Unix(0, at)
			calls = append(calls, c)
		}
	}
	return calls
}

// timing summarizes the calls of one function in one phase.
type timing struct {
	Phase, Name          string
	Calls, Slept, Errors int
	Median, Longest, CPU time.Duration
}

// Sleeps reports whether most calls slept. Any single call may wait for a lock that nvidia-smi holds.
func (t timing) Sleeps() bool { return 2*t.Slept > t.Calls }

// callsPerCollection is the mean number and duration of NVML calls in one collection of one GPU in one phase.
type callsPerCollection struct {
	Phase, Device string
	Calls         float64
	Duration      time.Duration
}

func summarize(phase string, calls []call) (timings []timing) {
	byName := map[string][]call{}
	for _, c := range calls {
		byName[c.name] = append(byName[c.name], c)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t := timing{Phase: phase, Name: name, Calls: len(byName[name])}
		var durations []time.Duration
		for _, c := range byName[name] {
			durations = append(durations, c.duration)
			t.CPU += c.cpu
			if c.slept() {
				t.Slept++
			}
			if c.result != 0 {
				t.Errors++
			}
		}
		slices.Sort(durations)
		t.Median = durations[len(durations)/2]
		t.Longest = durations[len(durations)-1]
		t.CPU /= time.Duration(t.Calls)
		timings = append(timings, t)
	}
	return timings
}

// timeCalls reads the trace file, and assigns its calls to the collections of each phase.
func (s *session) timeCalls(file string) error {
	trace, err := os.ReadFile(file)
	calls := parseCalls(string(trace))
	if len(calls) == 0 {
		return errors.Join(errors.New("no NVML call was traced: see collector.log"), err)
	}
	s.addFile("nvml-calls.txt", append([]byte(traceHeader), trace...))
	if i := slices.IndexFunc(calls, func(c call) bool { return strings.HasPrefix(c.name, "nvmlInit") }); i >= 0 {
		s.Init = calls[i].duration
	}
	for _, p := range s.phases {
		var collected []call
		for _, d := range s.Devices {
			reports := p.history[d.ID]
			if d.IsInstance() || len(reports) < 2 {
				continue
			}
			t := callsPerCollection{Phase: p.name, Device: d.Label}
			collections := len(reports) - 1
			for _, c := range calls {
				if c.gpu == d.Index && c.at.After(reports[0].time) && !c.at.After(reports[collections].time) {
					collected = append(collected, c)
					t.Calls++
					t.Duration += c.duration
				}
			}
			t.Calls /= float64(collections)
			t.Duration /= time.Duration(collections)
			s.CallsPerCollection = append(s.CallsPerCollection, t)
			if t.Calls > maxCallsPerCollection && len(d.GPU.Instances) == 0 {
				s.warn("%s takes %.1f NVML calls per collection (%s), more than the limit of %d.", d.Label, t.Calls, p.name, maxCallsPerCollection)
			}
		}
		for _, t := range summarize(p.name, collected) {
			s.Timings = append(s.Timings, t)
			if t.Sleeps() {
				s.warn("%s sleeps (%s): its median time is %s.", t.Name, p.name, milliseconds(t.Median))
			}
		}
	}
	return nil
}
