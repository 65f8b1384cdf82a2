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

// A phase has maxRounds rounds, or as few as minRounds if nvidia-smi is slow.
const (
	minRounds      = 3
	maxRounds      = 5
	phaseTimeLimit = 20 * time.Second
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

// round is one collection between two captures. The collection does not overlap either capture.
type round struct {
	before, after *capture
	collected     map[string]report
}

// phase is a series of rounds with the GPUs idle, or with one GPU under load.
type phase struct {
	name string
	// loaded is the id of the device under load. onlyBuiltInLoad is true if that device runs the built-in load and nothing else.
	loaded          string
	onlyBuiltInLoad bool

	rounds []round
	// history has every report of the phase.
	history map[string][]report
}

func (p *phase) last() round { return p.rounds[len(p.rounds)-1] }

func (s *session) nvidiaSMI(ctx context.Context, arguments ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, errTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "nvidia-smi", arguments...)
	cmd.Stderr = &stderr
	cmd.WaitDelay = exitGrace
	output, err := cmd.Output()
	switch {
	case err == nil:
		return output, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("nvidia-smi is not on PATH: run this where the NVIDIA driver is installed")
	case ctx.Err() != nil:
		return nil, fmt.Errorf("nvidia-smi: %w", context.Cause(ctx))
	default:
		// nvidia-smi prints most of its errors on standard output.
		return nil, fmt.Errorf("nvidia-smi failed with %w: %.300s", err, bytes.TrimSpace(append(stderr.Bytes(), output...)))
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

// observe runs the rounds of a phase, and adds its findings to the results.
func (s *session) observe(ctx context.Context, c *collector, p *phase) error {
	logf("Comparing with nvidia-smi: %s.", p.name)
	// Skip the first collections, which try every NVML call and have no rates yet.
	if _, err := s.nextReports(ctx, c); err != nil {
		return err
	}
	began := time.Now()
	before, err := s.capture(ctx)
	if err != nil {
		return err
	}
	s.addFile(fmt.Sprintf("nvidia-smi/%s-0.xml", p.name), before.raw)
	for n := 1; n <= minRounds || (n <= maxRounds && time.Since(began) < phaseTimeLimit); n++ {
		r := round{before: before}
		r.collected, err = s.nextReports(ctx, c)
		if err != nil {
			return err
		}
		r.after, err = s.capture(ctx)
		if err != nil {
			return err
		}
		otlp, err := encodeBatches(r.collected)
		if err != nil {
			return err
		}
		s.addFile(fmt.Sprintf("collector/%s-%d.jsonl", p.name, n), otlp)
		s.addFile(fmt.Sprintf("nvidia-smi/%s-%d.xml", p.name, n), r.after.raw)
		p.rounds = append(p.rounds, r)
		before = r.after
	}
	p.history = c.since(began)
	s.add(p)
	return nil
}

// nextReports returns a collection that starts after this call. It waits for two, because the first may have started earlier.
func (s *session) nextReports(ctx context.Context, c *collector) (map[string]report, error) {
	now := time.Now()
	gpus := c.reportedIDs(s.gpuIDs())
	var recent map[string][]report
	err := c.await(ctx, s.timeout, func() bool {
		recent = c.since(now)
		return !slices.ContainsFunc(gpus, func(id string) bool { return len(recent[id]) < 2 })
	})
	latest := map[string]report{}
	for id, reports := range recent {
		latest[id] = reports[len(reports)-1]
	}
	return latest, err
}

// encodeBatches returns the batches that contain the reports, as lines of OTLP JSON.
func encodeBatches(reports map[string]report) (lines []byte, err error) {
	done := map[pmetric.Metrics]bool{}
	for _, r := range reports {
		if !done[r.batch] {
			line, err := (&pmetric.JSONMarshaler{}).MarshalMetrics(r.batch)
			if err != nil {
				return nil, err
			}
			lines = append(append(lines, line...), '\n')
			done[r.batch] = true
		}
	}
	return lines, nil
}
