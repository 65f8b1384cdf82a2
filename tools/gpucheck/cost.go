//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// cost is the load's throughput and the collector's resource use under one collector setting.
type cost struct {
	Name string
	// settings is nil when the collector is off.
	settings []string
	// rates has the steps per second of each window.
	rates        []float64
	elapsed, cpu time.Duration
	collections  int
	privateMiB   float64
}

// measureCost rotates the order of the settings, so that a GPU that is warming up does not bias the result.
func (s *session) measureCost(ctx context.Context, l *load) error {
	const backends = "backends: {cuda: {}, cpu: {}}"
	costs := []*cost{
		{Name: "off"},
		{Name: "default interval", settings: []string{backends}},
		{Name: "every " + s.interval.String(), settings: []string{backends, "collection_interval: " + s.interval.String()}},
	}
	for pass := range costs {
		for place := range costs {
			c := costs[(pass+place)%len(costs)]
			logf("Measuring throughput, %d of %d: collector %s.", pass*len(costs)+place+1, len(costs)*len(costs), c.Name)
			if err := s.measureWindow(ctx, l, c); err != nil {
				return err
			}
		}
	}
	s.Costs = costs
	return nil
}

func (s *session) measureWindow(ctx context.Context, l *load, result *cost) error {
	var c *collector
	if result.settings != nil {
		var err error
		c, err = s.startCollector(ctx, result.settings)
		if err != nil {
			return err
		}
		defer c.stop()
	}
	// Wait before measuring, to exclude the cost of starting or stopping a collector.
	if err := l.runFor(ctx, s.window/10); err != nil {
		return err
	}
	if c == nil {
		return result.measureRate(ctx, l, s.window)
	}
	began := time.Now()
	before, _, errBefore := c.usage()
	err := result.measureRate(ctx, l, s.window)
	after, privateMiB, errAfter := c.usage()
	result.elapsed += time.Since(began)
	result.cpu += after - before
	result.privateMiB = max(result.privateMiB, privateMiB)
	result.collections += len(c.since(began)[s.target.ID])
	return errors.Join(err, errBefore, errAfter, c.exitError())
}

// measureRate measures the load's rate during one window, and appends it to rates.
func (c *cost) measureRate(ctx context.Context, l *load, window time.Duration) error {
	l.takeSteps()
	if err := l.runFor(ctx, window); err != nil {
		return err
	}
	rate, ok := l.takeSteps().rate()
	if !ok {
		return fmt.Errorf("the load printed fewer than two steps in %s: increase --window, or make the command flush each line", window)
	}
	c.rates = append(c.rates, rate)
	return nil
}

// Throughput formats the mean and the range of the rates.
func (c *cost) Throughput() string {
	return fmt.Sprintf("%.5g (%.5g to %.5g)", mean(c.rates), slices.Min(c.rates), slices.Max(c.rates))
}

// ChangeFrom formats the change in throughput from a baseline. If the two ranges overlap, the change may be noise.
func (c *cost) ChangeFrom(off *cost) string {
	if c == off {
		return ""
	}
	change := fmt.Sprintf("%+.2f%%", 100*(mean(c.rates)/mean(off.rates)-1))
	if slices.Min(c.rates) <= slices.Max(off.rates) && slices.Min(off.rates) <= slices.Max(c.rates) {
		change += ", within the spread"
	}
	return change
}

// CPU formats the collector's share of a core, and its CPU time per collection.
func (c *cost) CPU() string {
	if c.elapsed == 0 {
		return ""
	}
	share := fmt.Sprintf("%.3f%% of a core", 100*c.cpu.Seconds()/c.elapsed.Seconds())
	if c.collections > 0 {
		share += ", " + milliseconds(c.cpu/time.Duration(c.collections)) + " per collection"
	}
	return share
}

// Memory formats the peak private memory of the collector and its probe.
func (c *cost) Memory() string {
	if c.privateMiB == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f MiB", c.privateMiB)
}
