//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// A phase has maxRounds, or as few as minRounds where nvidia-smi is slow.
const (
	minRounds, maxRounds = 3, 5
	phaseBudget          = 20 * time.Second
)

// capture is one run of nvidia-smi -q -x.
type capture struct {
	raw     []byte
	driver  string
	devices []smi.Device
}

// device returns the device with an id, or one with no readings.
func (c *capture) device(id string) smi.Device {
	if i := slices.IndexFunc(c.devices, func(d smi.Device) bool { return d.ID == id }); i >= 0 {
		return c.devices[i]
	}
	return smi.Device{}
}

// round is one collection of ours that began after one capture had ended, and ended before the next began.
type round struct {
	before, after *capture
	ours          map[string]report
}

// phase is the GPUs in one condition.
type phase struct {
	name string
	// loaded is the id of the device under load. kernelAlone is set if that runs the built-in kernel and nothing else.
	loaded      string
	kernelAlone bool

	rounds []round
	// history has every report of the phase.
	history map[string][]report
}

func (p *phase) last() round { return p.rounds[len(p.rounds)-1] }

func (s *session) nvidiaSMI(ctx context.Context, arguments ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.patience, errNoAnswer)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, "nvidia-smi", arguments...)
	cmd.Stderr, cmd.WaitDelay = &complaint, exitGrace
	output, err := cmd.Output()
	switch {
	case err == nil:
		return output, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("nvidia-smi is not on PATH: run this where the NVIDIA driver is installed")
	case ctx.Err() != nil:
		return nil, fmt.Errorf("nvidia-smi: %w", context.Cause(ctx))
	default:
		// It gives most of its reasons on standard output.
		return nil, fmt.Errorf("nvidia-smi failed with %w: %.300s", err, bytes.TrimSpace(append(complaint.Bytes(), output...)))
	}
}

func (s *session) capture(ctx context.Context) (*capture, error) {
	raw, err := s.nvidiaSMI(ctx, "-q", "-x")
	if err != nil {
		return nil, err
	}
	log, err := smi.Parse(raw)
	if err != nil {
		return nil, err
	}
	return &capture{raw: raw, driver: log.Driver, devices: log.Devices(s.listing)}, nil
}

// observe runs a phase's rounds, and judges them.
func (s *session) observe(ctx context.Context, c *collector, p *phase) error {
	say("Comparing with nvidia-smi: %s.", p.name)
	// The first collections try every call, and have no rates yet.
	if _, err := s.nextReports(ctx, c); err != nil {
		return err
	}
	began := time.Now()
	before, err := s.capture(ctx)
	if err != nil {
		return err
	}
	s.keep(fmt.Sprintf("nvidia-smi/%s-0.xml", p.name), before.raw)
	for n := 1; n <= minRounds || (n <= maxRounds && time.Since(began) < phaseBudget); n++ {
		r := round{before: before}
		if r.ours, err = s.nextReports(ctx, c); err != nil {
			return err
		}
		if r.after, err = s.capture(ctx); err != nil {
			return err
		}
		otlp, err := encode(r.ours)
		if err != nil {
			return err
		}
		s.keep(fmt.Sprintf("collector/%s-%d.jsonl", p.name, n), otlp)
		s.keep(fmt.Sprintf("nvidia-smi/%s-%d.xml", p.name, n), r.after.raw)
		p.rounds, before = append(p.rounds, r), r.after
	}
	p.history = c.since(began)
	s.add(p)
	return nil
}

// nextReports returns a collection that began after now. The first to come may have begun before, so it is the second.
func (s *session) nextReports(ctx context.Context, c *collector) (map[string]report, error) {
	now, gpus := time.Now(), c.known(s.gpuIDs())
	var recent map[string][]report
	err := c.await(ctx, s.patience, func() bool {
		recent = c.since(now)
		return !slices.ContainsFunc(gpus, func(id string) bool { return len(recent[id]) < 2 })
	})
	latest := map[string]report{}
	for id, reports := range recent {
		latest[id] = reports[len(reports)-1]
	}
	return latest, err
}

// encode returns the batches that some reports came in, as lines of OTLP JSON.
func encode(reports map[string]report) (lines []byte, err error) {
	done := map[pmetric.Metrics]bool{}
	for _, r := range reports {
		if !done[r.batch] {
			line, err := (&pmetric.JSONMarshaler{}).MarshalMetrics(r.batch)
			if err != nil {
				return nil, err
			}
			lines, done[r.batch] = append(append(lines, line...), '\n'), true
		}
	}
	return lines, nil
}
