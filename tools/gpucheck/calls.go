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
	// callBudget is the most calls that a collection should make of a GPU with MIG off.
	callBudget = 30
	// minSleep is the least time off the processor that counts as sleeping.
	minSleep = time.Millisecond
	// traceHeader names the fields that native/trace.c writes.
	traceHeader = "# function gpu began_unix_ns took_ns cpu_ns voluntary_switches result\n"
)

// call is one call to NVML.
type call struct {
	name      string
	gpu       int
	at        time.Time
	took, cpu time.Duration
	yields    int
	result    int
}

// slept tells waiting from being preempted, which is no voluntary switch.
func (c call) slept() bool { return c.yields > 0 && c.took-c.cpu >= minSleep }

func parseCalls(trace string) (calls []call) {
	for line := range strings.Lines(trace) {
		var c call
		var at int64
		// The wait for events has a thread to itself, and is no part of a collection.
		_, err := fmt.Sscan(line, &c.name, &c.gpu, &at, &c.took, &c.cpu, &c.yields, &c.result)
		if err == nil && !strings.HasPrefix(c.name, "nvmlEventSetWait") {
			c.at = time.Unix(0, at)
			calls = append(calls, c)
		}
	}
	return calls
}

// timing sums up the calls of one function in one phase.
type timing struct {
	Phase, Name          string
	Calls, Slept, Errors int
	Median, Longest, CPU time.Duration
}

// Sleeps reports whether it does so as a rule. Any call may wait once for a lock that nvidia-smi holds.
func (t timing) Sleeps() bool { return 2*t.Slept > t.Calls }

// tally is the mean of one GPU's collections in one phase.
type tally struct {
	Phase, Device string
	Calls         float64
	Took          time.Duration
}

func summarize(phase string, calls []call) (timings []timing) {
	byName := map[string][]call{}
	for _, c := range calls {
		byName[c.name] = append(byName[c.name], c)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		t := timing{Phase: phase, Name: name, Calls: len(byName[name])}
		var took []time.Duration
		for _, c := range byName[name] {
			took, t.CPU = append(took, c.took), t.CPU+c.cpu
			if c.slept() {
				t.Slept++
			}
			if c.result != 0 {
				t.Errors++
			}
		}
		slices.Sort(took)
		t.Median, t.Longest, t.CPU = took[len(took)/2], took[len(took)-1], t.CPU/time.Duration(t.Calls)
		timings = append(timings, t)
	}
	return timings
}

// timeCalls reads the trace, and gives its calls to the collections of each phase.
func (s *session) timeCalls(file string) error {
	trace, err := os.ReadFile(file)
	calls := parseCalls(string(trace))
	if len(calls) == 0 {
		return errors.Join(errors.New("no NVML call was traced: see collector.log"), err)
	}
	s.keep("nvml-calls.txt", append([]byte(traceHeader), trace...))
	if i := slices.IndexFunc(calls, func(c call) bool { return strings.HasPrefix(c.name, "nvmlInit") }); i >= 0 {
		s.Init = calls[i].took
	}
	for _, p := range s.phases {
		var collected []call
		for _, d := range s.Devices {
			reports := p.history[d.ID]
			if d.IsInstance() || len(reports) < 2 {
				continue
			}
			t, collections := tally{Phase: p.name, Device: d.Label}, len(reports)-1
			for _, c := range calls {
				if c.gpu == d.Index && c.at.After(reports[0].time) && !c.at.After(reports[collections].time) {
					collected, t.Calls, t.Took = append(collected, c), t.Calls+1, t.Took+c.took
				}
			}
			t.Calls, t.Took = t.Calls/float64(collections), t.Took/time.Duration(collections)
			if s.Tallies = append(s.Tallies, t); t.Calls > callBudget && len(d.GPU.Instances) == 0 {
				s.warn("%s takes %.1f NVML calls a collection (%s), which is over %d.", d.Label, t.Calls, p.name, callBudget)
			}
		}
		for _, t := range summarize(p.name, collected) {
			if s.Timings = append(s.Timings, t); t.Sleeps() {
				s.warn("%s sleeps (%s): its median is %s.", t.Name, p.name, brief(t.Median))
			}
		}
	}
	return nil
}
