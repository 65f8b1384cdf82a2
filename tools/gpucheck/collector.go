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

	"github.com/devicehealthreceiver/devicehealthreceiver/tools/measure"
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

// collector is a running collector from the bundle, and the metrics that it has sent.
type collector struct {
	*child
	*otlpServer
	server *http.Server
}

// startCollector runs the receiver with some settings, and returns once it has reported the GPUs.
func (s *session) startCollector(ctx context.Context, settings []string, environment ...string) (*collector, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &collector{otlpServer: &otlpServer{reports: map[string][]report{}}}
	c.server = &http.Server{Handler: c.otlpServer, ReadHeaderTimeout: s.timeout}
	go func() { _ = c.server.Serve(listener) }() // Serve returns when the server is closed.

	config := fmt.Sprintf(collectorConfig, strings.Join(settings, ", "), listener.Addr())
	cmd := exec.Command(filepath.Join(s.bundle, "otelcol-devicehealth"), "--config", config)
	cmd.Dir = s.bundle
	cmd.Env = append(os.Environ(), environment...)
	c.child, err = startChild("the collector", cmd, func(string) {})
	if err != nil {
		return nil, errors.Join(err, c.server.Close())
	}
	gpus := s.gpuIDs()
	driverUnavailable := func() bool { return c.driverIsDown() && c.output() != "" }
	err = c.await(ctx, s.timeout, func() bool { return len(c.reportedIDs(gpus)) == len(gpus) || driverUnavailable() })
	switch {
	case len(c.reportedIDs(gpus)) > 0 && errors.Is(err, errTimeout):
		// Continue: the comparison reports the missing GPUs as mismatches.
		return c, nil
	case len(c.reportedIDs(gpus)) == 0 && (err == nil || errors.Is(err, errTimeout)):
		err = fmt.Errorf("the collector reports none of the GPUs that nvidia-smi lists: %s", c.output())
	}
	if err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func (c *collector) stop() {
	c.child.stop()
	_ = c.server.Close() // The collector has exited, so no request is lost.
}

// processes returns the collector and its probes.
func (c *collector) processes() []*process.Process {
	self := &process.Process{Pid: int32(c.cmd.Process.Pid)}
	probes, _ := self.Children()
	return append(probes, self)
}

// hasDriverOpen reports whether a process has the NVIDIA or WSL GPU device open. A stand-in library opens neither.
func (c *collector) hasDriverOpen() bool {
	return slices.ContainsFunc(c.processes(), func(p *process.Process) bool {
		files, _ := p.OpenFiles()
		return slices.ContainsFunc(files, func(f process.OpenFilesStat) bool { return f.Path == "/dev/nvidiactl" || f.Path == "/dev/dxg" })
	})
}

// usage returns the CPU time so far and the private memory of the collector and its probes.
func (c *collector) usage() (cpu time.Duration, privateMiB float64, err error) {
	var pids []int
	for _, p := range c.processes() {
		pids = append(pids, int(p.Pid))
	}
	cpu, cpuErr := measure.CPUTime(pids...)
	privateMiB, memoryErr := measure.PrivateMiB(pids...)
	if err := errors.Join(cpuErr, memoryErr); err != nil {
		return 0, 0, fmt.Errorf("measuring the collector: %w", err)
	}
	return cpu, privateMiB, nil
}
