//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

// session is one run of the check.
type session struct {
	*options
	results
	// bundle is the directory of the programs.
	bundle  string
	listing smi.Listing
	// target is what to load, or nil if nothing may be.
	target *smi.Device
}

// survey finds the GPUs.
func (s *session) survey(ctx context.Context) error {
	listing, err := s.nvidiaSMI(ctx, "-L")
	if err != nil {
		return err
	}
	s.listing = smi.ParseListing(listing)
	s.keep("nvidia-smi/list.txt", listing)
	first, err := s.capture(ctx)
	if err != nil {
		return err
	}
	s.Driver, s.Devices = first.driver, first.devices
	if s.gpu != "" && len(candidates(s.Devices, s.gpu, true)) == 0 {
		return fmt.Errorf("--gpu %s is not a GPU or a MIG instance that can be loaded: see nvidia-smi -L", s.gpu)
	}
	return nil
}

// measure fills in the results, as far as it gets.
func (s *session) measure(ctx context.Context) error {
	work, err := os.MkdirTemp("", "gpu-check")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	trace := filepath.Join(work, "calls")
	// The loader splits LD_PRELOAD at spaces, so the path is from the collector's directory.
	c, err := s.startCollector(ctx, []string{"backends: {cuda: {}}", "collection_interval: " + s.interval.String(), smi.OptIn},
		"LD_PRELOAD="+strings.TrimSpace("./nvml-trace.so "+os.Getenv("LD_PRELOAD")), "GPU_CHECK_TRACE="+trace)
	if err != nil {
		return err
	}
	if s.StandIn = !c.hasDriverOpen(); s.StandIn {
		s.warn("The NVML library is a stand-in: it gave readings with no NVIDIA device open.")
	}
	load, err := s.compare(ctx, c)
	c.stop()
	if load != nil {
		defer load.stop()
	}
	s.keep("collector.log", []byte(c.output()))
	if err := errors.Join(err, s.timeCalls(trace)); err != nil || load == nil {
		return err
	}
	return s.measureCost(ctx, load)
}

// compare watches the idle GPUs and then the loaded one. It leaves the load running.
func (s *session) compare(ctx context.Context, c *collector) (*load, error) {
	idle := &phase{name: "idle"}
	if err := s.observe(ctx, c, idle); err != nil {
		return nil, err
	}
	// The choice is made last, since someone's work may have started meanwhile.
	if s.target = s.chooseTarget(idle.last().after.devices); s.target == nil {
		return nil, nil
	}
	say("Loading %s.", s.target.Label)
	l, err := s.startLoad(ctx)
	if err != nil {
		return nil, err
	}
	s.Loaded, s.OwnCommand = s.target.Label, len(s.command) > 0
	if err := l.outlast(ctx, s.settle); err != nil {
		return l, err
	}
	loaded := &phase{name: "load", loaded: s.target.ID, kernelAlone: !s.OwnCommand && inUse(s.target) == ""}
	return l, errors.Join(s.observe(ctx, c, loaded), l.failure())
}
