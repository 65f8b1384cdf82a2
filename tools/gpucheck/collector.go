//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// collectorConfig has no watchdog target, no API and no storage, so the collector only reads.
const collectorConfig = `yaml:
receivers:
  device_health: {initial_delay: 0s, host_name: gpu-check, kernel_log: {enabled: false}, workloads: {kubelet: {enabled: false}}, %s}
exporters:
  otlp_http: {endpoint: "http://%s", compression: none, sending_queue: {num_consumers: 1}}
service:
  telemetry: {metrics: {level: none}, logs: {level: warn, disable_stacktrace: true}}
  pipelines:
    metrics: {receivers: [device_health], exporters: [otlp_http]}
`

// collector is the shipped collector, and what it has sent.
type collector struct {
	*child
	*inbox
	server *http.Server
}

// startCollector runs the receiver with some settings, and returns once it has reported the GPUs.
func (s *session) startCollector(ctx context.Context, settings []string, environment ...string) (*collector, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &collector{inbox: &inbox{reports: map[string][]report{}}}
	c.server = &http.Server{Handler: c.inbox, ReadHeaderTimeout: s.patience}
	go func() { _ = c.server.Serve(listener) }() // It ends with Close.

	config := fmt.Sprintf(collectorConfig, strings.Join(settings, ", "), listener.Addr())
	cmd := exec.Command(filepath.Join(s.bundle, "otelcol-devicehealth"), "--config", config)
	cmd.Dir, cmd.Env = s.bundle, append(os.Environ(), environment...)
	if c.child, err = startChild("the collector", cmd, func(string) {}); err != nil {
		return nil, errors.Join(err, c.server.Close())
	}
	gpus := s.gpuIDs()
	blind := func() bool { return c.driverIsDown() && c.output() != "" }
	err = c.await(ctx, s.patience, func() bool { return len(c.known(gpus)) == len(gpus) || blind() })
	switch {
	case len(c.known(gpus)) > 0 && errors.Is(err, errNoAnswer):
		// The comparison names the GPUs that are missing.
		return c, nil
	case len(c.known(gpus)) == 0 && (err == nil || errors.Is(err, errNoAnswer)):
		err = fmt.Errorf("the collector reports none of nvidia-smi's GPUs: %s", c.output())
	}
	if err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *collector) stop() {
	c.child.stop()
	_ = c.server.Close() // Nothing is left to send to it.
}

// processes returns the collector and its probes.
func (c *collector) processes() []*process.Process {
	self := &process.Process{Pid: int32(c.cmd.Process.Pid)}
	probes, _ := self.Children()
	return append(probes, self)
}

// hasDriverOpen tells NVIDIA's library from a stand-in, which has no use for the driver's device, or WSL's.
func (c *collector) hasDriverOpen() bool {
	return slices.ContainsFunc(c.processes(), func(p *process.Process) bool {
		files, _ := p.OpenFiles()
		return slices.ContainsFunc(files, func(f process.OpenFilesStat) bool { return f.Path == "/dev/nvidiactl" || f.Path == "/dev/dxg" })
	})
}

// usage returns the CPU time so far and the private memory of the collector and its probes.
func (c *collector) usage() (cpu time.Duration, private uint64, err error) {
	for _, p := range c.processes() {
		// The process's own clock, as clock_getcpuclockid names it: /proc counts only in hundredths of a second.
		var used unix.Timespec
		memory, err := p.MemoryInfoEx()
		if err := errors.Join(err, unix.ClockGettime(^p.Pid<<3|2, &used)); err != nil {
			return 0, 0, fmt.Errorf("measuring the collector: %w", err)
		}
		cpu, private = cpu+time.Duration(used.Nano()), private+memory.RSS-memory.Shared
	}
	return cpu, private, nil
}
