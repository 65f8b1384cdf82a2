//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// cost is the load's throughput under one setting of the collector, and what the collector used.
type cost struct {
	Name string
	// settings is nil with the collector off.
	settings []string
	// rates has the steps a second of each window.
	rates        []float64
	elapsed, cpu time.Duration
	collections  int
	private      uint64
}

// measureCost gives each setting each place in the order once, so that a GPU that is warming up favours none.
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
			say("Measuring throughput, %d of %d: collector %s.", pass*len(costs)+place+1, len(costs)*len(costs), c.Name)
			if err := s.measureWindow(ctx, l, c); err != nil {
				return err
			}
		}
	}
	s.Costs = costs
	return nil
}

func (s *session) measureWindow(ctx context.Context, l *load, into *cost) error {
	var c *collector
	if into.settings != nil {
		var err error
		if c, err = s.startCollector(ctx, into.settings); err != nil {
			return err
		}
		defer c.stop()
	}
	// A collector's start and end are not what it costs to run.
	if err := l.outlast(ctx, s.window/10); err != nil {
		return err
	}
	if c == nil {
		return into.count(ctx, l, s.window)
	}
	began := time.Now()
	before, _, errBefore := c.usage()
	err := into.count(ctx, l, s.window)
	after, private, errAfter := c.usage()
	into.elapsed, into.cpu, into.private = into.elapsed+time.Since(began), into.cpu+after-before, max(into.private, private)
	into.collections += len(c.since(began)[s.target.ID])
	return errors.Join(err, errBefore, errAfter, c.failure())
}

// count adds the load's rate in one window.
func (c *cost) count(ctx context.Context, l *load, window time.Duration) error {
	l.take()
	if err := l.outlast(ctx, window); err != nil {
		return err
	}
	rate, ok := l.take().rate()
	if !ok {
		return fmt.Errorf("the load printed fewer than two steps in %s: lengthen --window, or have it flush each line", window)
	}
	c.rates = append(c.rates, rate)
	return nil
}

// Throughput is the mean and the range of the windows.
func (c *cost) Throughput() string {
	return fmt.Sprintf("%.5g (%.5g to %.5g)", mean(c.rates), slices.Min(c.rates), slices.Max(c.rates))
}

// Against is the change from another's throughput. Where their ranges overlap, it may be noise.
func (c *cost) Against(off *cost) string {
	if c == off {
		return ""
	}
	change := fmt.Sprintf("%+.2f%%", 100*(mean(c.rates)/mean(off.rates)-1))
	if slices.Min(c.rates) <= slices.Max(off.rates) && slices.Min(off.rates) <= slices.Max(c.rates) {
		change += ", within the spread"
	}
	return change
}

// CPU is the collector's share of a core, and its time for each collection.
func (c *cost) CPU() string {
	if c.elapsed == 0 {
		return ""
	}
	share := fmt.Sprintf("%.3f%% of a core", 100*c.cpu.Seconds()/c.elapsed.Seconds())
	if c.collections > 0 {
		share += ", " + brief(c.cpu/time.Duration(c.collections)) + " a collection"
	}
	return share
}

// Memory is the most private memory that the collector and its probe had.
func (c *cost) Memory() string {
	if c.private == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f MiB", float64(c.private)/mebibyte)
}
