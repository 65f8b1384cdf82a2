//go:build linux

package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var withGPUsAndLog = receiverWith("{backends: {cuda: }, kernel_log: {enabled: true, path: DIR/kmsg}}")

// kernelLog is a file that stands in for /dev/kmsg.
type kernelLog struct {
	tb       testing.TB
	file     *os.File
	sequence int
}

func (s *testHost) kernelLog() *kernelLog {
	file, err := os.OpenFile(s.path("kmsg"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(s.tb, err)
	s.tb.Cleanup(func() { file.Close() })
	return &kernelLog{tb: s.tb, file: file}
}

// write appends records, each with a timestamp of two seconds after boot.
func (k *kernelLog) write(texts ...string) {
	var records []byte
	for _, text := range texts {
		k.sequence++
		records = fmt.Appendf(records, "4,%d,2000000,-;%s\n", k.sequence, text)
	}
	_, err := k.file.Write(records)
	require.NoError(k.tb, err)
}

func xid(gpu, code int) string {
	return fmt.Sprintf("NVRM: Xid (PCI:0000:%x:00): %d, pid=4242, name=python, Ch 00000008", 0x1a+gpu, code)
}

// errorCounts returns the total count of the error events so far, by code.
func errorCounts(r *telemetrytest.Recorder) map[string]int {
	counts := map[string]int{}
	for _, e := range r.Events("device.error") {
		count, _ := strconv.Atoi(e.Attributes["device_health.error.count"])
		counts[e.Attributes["device_health.error.code"]] += count
	}
	return counts
}

func (s *testHost) verdictChanges() (lines []string) {
	for _, e := range s.Events("device.state") {
		lines = append(lines, e.Attributes["hw.state"]+" "+e.Attributes["device_health.reason"])
	}
	return lines
}

func TestErrorsFromBothSourcesCountOnceAndClearAfterAReset(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	s := newTestHost(t)
	log := s.kernelLog()
	s.watch("", withGPUsAndLog)
	s.Next(gpu0, 1)

	driver.Add("0 Xid 62", "0 Xid 45")
	log.write(xid(0, 62), xid(0, 45), xid(0, 31), xid(0, 31))
	driver.Add("0 Xid 31 2")
	assert.Equal(t, "reset_device,device_error", s.AwaitState(gpu0, "failed").Verdict())
	assert.InDelta(t, 4, s.Next(gpu0, 15).Values["hw.errors{driver,gpu}"], 0)
	assert.Equal(t, map[string]int{"62": 1, "45": 1, "31": 2}, errorCounts(s.Recorder))
	assert.Equal(t, "ok", s.Next(gpu1, 1).State())

	driver.Add("0 Field/83 1000")
	s.AwaitState(gpu0, "ok")
	s.AwaitEvents("device.state", 2)
	assert.Equal(t, []string{"failed device_error", "ok none"}, s.verdictChanges())
}

func TestErrorFromBeforeTheStart(t *testing.T) {
	for name, layers := range map[string][]string{"with storage": {withGPUsAndLog, withStorage}, "without": {withGPUsAndLog}} {
		t.Run(name, func(t *testing.T) {
			nvmltest.New(t, nvmltest.H100s(1))
			s := newTestHost(t)
			log := s.kernelLog()
			log.write(xid(0, 79))
			c := s.watch("", layers...)
			first := s.AwaitEvents("device.error", 1)[0]
			assert.Subset(t, first.Attributes, map[string]string{"hw.id": gpu0, "device_health.error.code": "79", "device_health.error.replayed": "true"})
			booted, err := host.BootTime()
			require.NoError(t, err)
			assert.WithinDuration(t, time.Unix(int64(booted)+2, 0), first.Time, 2*time.Second)
			assert.Equal(t, "ok", s.Next(gpu0, 3).State(), "the GPU responds, so it has been reset since the error")
			c.end(syscall.SIGTERM)

			log.write(xid(0, 13))
			s.watch("", layers...)
			eventually(t, func() bool { return errorCounts(s.Recorder)["13"] == 1 })
			events := s.Events("device.error")
			if len(layers) == 2 {
				assert.Len(t, events, 2)
			} else {
				require.Len(t, events, 3)
				assert.Equal(t, first.Attributes["log.record.uid"], events[1].Attributes["log.record.uid"])
			}
			assert.Empty(t, s.verdictChanges())
		})
	}
}

func TestLatchedFaultSurvivesAKillUntilItIsCleared(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	s := newTestHost(t)
	log := s.kernelLog()
	c := s.watch("", withGPUsAndLog, withStorage)
	s.Next(gpu0, 1)
	log.write(xid(0, 119))
	s.AwaitEvents("device.state", 1)
	s.Next(gpu0, 5)
	c.end(syscall.SIGKILL)

	s.watch("", withGPUsAndLog, withStorage)
	assert.Equal(t, "reset_device,device_error", s.Next(gpu0, 3).Verdict())
	require.ErrorContains(t, s.api.Clear(t.Context(), "GPU-none"), "GPU-none")
	require.NoError(t, s.api.Clear(t.Context(), gpu0))
	s.AwaitState(gpu0, "ok")
	changes := s.AwaitEvents("device.state", 2)
	assert.Equal(t, []string{"failed device_error", "ok none"}, s.verdictChanges())
	assert.Equal(t, changes[0].Attributes["device_health.incident.id"], changes[1].Attributes["device_health.incident.id"])
}

func TestErrorClassOverrides(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	_, otlp := startCollector(t, receiverWith(`{health: {error_classes: {62: {class: notice}, 9999: {class: reboot_required}}}}`))
	otlp.Next(gpu0, 1)
	driver.Add("0 Xid 62", "0 Xid 9998")
	otlp.AwaitEvents("device.error", 2)
	assert.Equal(t, "ok", otlp.Next(gpu0, 2).State())
	driver.Add("0 Xid 9999")
	assert.Equal(t, "reboot_node,device_error", otlp.AwaitState(gpu0, "failed").Verdict())
}

func TestFailedGPUFaultsOnlyItsOwnWorkload(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(2))
	s := newTestHost(t)
	s.startWorker()
	s.watch(trainer("devices: [1]"), receiverWith("{backends: {cuda: }}"))
	s.awaitState("trainer", watchdog.StateActive)
	s.Next(gpu1, 1)
	driver.Add("0 Xid 48")
	s.AwaitState(gpu0, "failed")
	s.Next(gpu0, 3)
	assert.Empty(t, s.watchdogEvents())

	driver.Add("1 Xid 48")
	assert.Subset(t, s.AwaitEvents("watchdog.fault", 1)[0].Attributes, map[string]string{"hw.id": gpu1})
	s.expect("fault device_error", "recovery device_error")

	s.startWorker()
	s.expect("fault device_error", "recovery device_error", "fault device_error", "recovery device_error")
}

func TestOOMKillIsNotReportedAsACrash(t *testing.T) {
	t.Parallel()
	s := newTestHost(t)
	log := s.kernelLog()
	pid := s.startWorker()
	s.watch(trainer(restarts), receiverWith("{kernel_log: {enabled: true, path: DIR/kmsg}}"))
	s.awaitState("trainer", watchdog.StateActive)
	log.write(fmt.Sprintf("Out of memory: Killed process %d (sh) total-vm:327128kB, anon-rss:306328kB, file-rss:0kB, shmem-rss:0kB", pid))
	s.AwaitEvents("device.error", 1)
	s.signal(syscall.SIGKILL)
	s.expect("fault out_of_memory", "restart out_of_memory", "recovery out_of_memory")
	assert.Equal(t, "ok", s.Next("cpu", 1).State())
}

func TestMissingKernelLogIsOneWarningAndIsRetried(t *testing.T) {
	t.Parallel()
	const up = "device_health.backend.up{kernel_log}"
	s := newTestHost(t)
	c := s.watch("", receiverWith("{kernel_log: {enabled: true, path: DIR/kmsg}}"))
	s.AwaitValue(telemetrytest.Host, up, 0)
	s.Next(telemetrytest.Host, 10)
	s.kernelLog()
	s.AwaitValue(telemetrytest.Host, up, 1)
	assert.Equal(t, 1, strings.Count(c.output(), "CAP_SYSLOG"))
}

func TestSuspectedStallNeedsAProcess(t *testing.T) {
	nvmltest.New(t, append(nvmltest.H100s(2), "* Field/185 110000", "1 GetComputeRunningProcesses 4242"))
	_, otlp := startCollector(t, receiverWith("{health: {baselines: {stall_after: 300ms}}}"))
	otlp.AwaitEvents("device.anomaly", 1)
	assert.Equal(t, "ok", otlp.Next(gpu1, 12).State())
	events := otlp.Events("")
	require.Len(t, events, 1)
	assert.Subset(t, events[0].Attributes, map[string]string{"hw.id": gpu1, "device_health.anomaly.kind": "suspected_stall"})
}
