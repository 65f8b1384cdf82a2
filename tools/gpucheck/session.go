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
	// bundle is the directory that contains the collector and the other programs.
	bundle  string
	listing smi.Listing
	// target is the device that runs the load, or nil if no device is available.
	target *smi.Device
}

// findGPUs lists the GPUs with nvidia-smi, and checks the --gpu option.
func (s *session) findGPUs(ctx context.Context) error {
	listing, err := s.nvidiaSMI(ctx, "-L")
	if err != nil {
		return err
	}
	s.listing = smi.ParseListing(listing)
	s.addFile("nvidia-smi/list.txt", listing)
	first, err := s.capture(ctx)
	if err != nil {
		return err
	}
	s.Driver = first.driver
	s.Devices = first.devices
	if s.gpu != "" && len(candidates(s.Devices, s.gpu, true)) == 0 {
		return fmt.Errorf("--gpu %s is not a GPU or a MIG instance that can run the load: see nvidia-smi -L", s.gpu)
	}
	return nil
}

// runPhases runs the comparison and the measurements. After an error, the results so far remain.
func (s *session) runPhases(ctx context.Context) error {
	work, err := os.MkdirTemp("", "gpu-check")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	trace := filepath.Join(work, "calls")
	// The loader splits LD_PRELOAD at spaces, so the path is relative to the collector's working directory.
	c, err := s.startCollector(ctx, []string{"backends: {cuda: {}}", "collection_interval: " + s.interval.String(), smi.OptionalMetrics},
		"LD_PRELOAD="+strings.TrimSpace("./nvml-trace.so "+os.Getenv("LD_PRELOAD")), "GPU_CHECK_TRACE="+trace)
	if err != nil {
		return err
	}
	s.StandIn = !c.hasDriverOpen()
	if s.StandIn {
		s.warn("The NVML library is a stand-in: it returned readings without opening an NVIDIA device.")
	}
	load, err := s.compare(ctx, c)
	c.stop()
	if load != nil {
		defer load.stop()
	}
	s.addFile("collector.log", []byte(c.output()))
	if err := errors.Join(err, s.timeCalls(trace)); err != nil || load == nil {
		return err
	}
	return s.measureCost(ctx, load)
}

// compare runs the idle phase and then the load phase. It leaves the load running.
func (s *session) compare(ctx context.Context, c *collector) (*load, error) {
	idle := &phase{name: "idle"}
	if err := s.observe(ctx, c, idle); err != nil {
		return nil, err
	}
	// Choose the device as late as possible, because other work may have started during the idle phase.
	s.target = s.chooseTarget(idle.last().after.devices)
	if s.target == nil {
		return nil, nil
	}
	if inUseReason(s.target) == "" {
		s.testDevice(ctx)
	}
	logf("Starting the load on %s.", s.target.Label)
	l, err := s.startLoad(ctx)
	if err != nil {
		return nil, err
	}
	s.Loaded = s.target.Label
	s.UserCommand = len(s.command) > 0
	if err := l.runFor(ctx, s.settle); err != nil {
		return l, err
	}
	loaded := &phase{name: "load", loaded: s.target.ID, onlyBuiltInLoad: !s.UserCommand && inUseReason(s.target) == ""}
	return l, errors.Join(s.observe(ctx, c, loaded), l.exitError())
}
