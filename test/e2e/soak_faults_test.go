//go:build linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// restartScope is the part of the collector that a fault restarts.
type restartScope int

const (
	restartsNothing restartScope = iota
	restartsProbe
	restartsReceiver
)

type soakFault struct {
	name string
	// inject registers the expected events, starts the fault, calls during, and ends the fault.
	inject   func(s *soak, during func())
	restarts restartScope
	// sendsErrors is true for faults that send Xids. A restart of their reader would lose them.
	sendsErrors bool
	// nesting orders overlapping faults: a lower value starts earlier and ends later.
	nesting int
}

// conflictsWith reports whether one fault is a reload and the other's events would depend on the reload's timing.
func (f soakFault) conflictsWith(other soakFault) bool {
	interferes := func(a, b soakFault) bool {
		return a.restarts == restartsReceiver && (b.sendsErrors || b.restarts == restartsProbe)
	}
	return interferes(f, other) || interferes(other, f)
}

var driverFaults = []soakFault{
	{name: "hang", inject: callFails("!hang", watchdog.FaultHeartbeatFailure), restarts: restartsProbe},
	{name: "crash", inject: callFails("!crash", watchdog.FaultCrash), restarts: restartsProbe},
	{name: "probe killed", inject: (*soak).killProbe, restarts: restartsProbe},
	{name: "lost GPU", inject: gpuFails("* !15", device.ReasonLost), restarts: restartsProbe},
	{name: "driver gone", inject: (*soak).removeDriver, restarts: restartsProbe},
	{name: "slow driver", inject: (*soak).slowDriver},
	{name: "reset required", inject: gpuFails("Field/230 1", device.ReasonResetRequired)},
	{name: "Xid storm", inject: (*soak).xidStorm, sendsErrors: true},
	{name: "MIG layout", inject: (*soak).partitionGPU},
	{name: "GPU processes", inject: (*soak).startGPUProcesses},
}

var otherFaults = []soakFault{
	{name: "consumer rejects exports", inject: (*soak).rejectExports, nesting: -1},
	{name: "kernel log storm", inject: (*soak).kernelLogStorm, sendsErrors: true},
	{name: "service killed", inject: (*soak).killService},
	{name: "job stalls", inject: jobPauses(watchdog.FaultStall, client.Registration{StallTimeout: shortJobTimeout})},
	{name: "job stops heartbeats", inject: jobPauses(watchdog.FaultHeartbeatFailure, client.Registration{HeartbeatTimeout: shortJobTimeout})},
	{name: "job fails", inject: (*soak).failJob},
	{name: "job killed", inject: (*soak).killJob},
	{name: "reload", inject: (*soak).reload, restarts: restartsReceiver, nesting: 1},
}

const shortJobTimeout = client.Duration(100 * time.Millisecond)

func (s *soak) randomGPU() (index int, id string) {
	index = s.random.IntN(soakGPUs)
	return index, nvmltest.UUID(index)
}

// expectProbeFault registers the events of a probe fault. If the probe's backoff has grown to seconds, it first waits for the
// backoff to reset.
func (s *soak) expectProbeFault(kind watchdog.FaultKind, gpu string) {
	if s.stats("probe/cuda").Attempts > 7 {
		s.await("the probe's restart count to reset", func() bool { return s.stats("probe/cuda").Attempts == 0 })
	}
	s.events.expect("probe/cuda", joinWords("fault", kind.String(), gpu), joinWords("recovery", kind.String()))
	s.events.tolerateUnread()
}

func callFails(answer string, kind watchdog.FaultKind) func(*soak, func()) {
	calls := []string{"GetTemperature", "GetMemoryInfo_v2", "GetFieldValues", "GpmMetricsGet", "GetComputeRunningProcesses"}
	return func(s *soak, during func()) {
		index, id := s.randomGPU()
		line := fmt.Sprint(index, " ", calls[s.random.IntN(len(calls))], " ", answer)
		s.expectProbeFault(kind, id)
		s.events.expect(id, "degraded unresponsive", "ok none")
		s.addLines(line)
		s.awaitGPUs(device.ReasonUnresponsive, id)
		s.awaitGPUs(device.ReasonNone, slices.Delete(soakGPUIDs(), index, index+1)...)
		during()
		s.removeLines(line)
	}
}

func (s *soak) killProbe(during func()) {
	s.expectProbeFault(watchdog.FaultCrash, "")
	require.NoError(s.tb, syscall.Kill(s.probe(), syscall.SIGKILL))
	during()
}

func gpuFails(answer string, reason device.Reason) func(*soak, func()) {
	return func(s *soak, during func()) {
		index, id := s.randomGPU()
		line := fmt.Sprint(index, " ", answer)
		s.events.expect(id, joinWords("failed", reason.String()), "ok none")
		s.addLines(line)
		s.awaitGPUs(reason, id)
		during()
		s.removeLines(line)
	}
}

func (s *soak) removeDriver(during func()) {
	for _, id := range soakGPUIDs() {
		s.events.expect(id, "unknown driver_absent", "ok none")
	}
	unloaded := []string{"* * !9", "- Init !9"}
	s.addLines(unloaded...)
	require.NoError(s.tb, s.driver.Install(nil))
	s.awaitGPUs(device.ReasonDriverAbsent, soakGPUIDs()...)
	during()
	s.installDriver()
	s.removeLines(unloaded...)
}

// xidStorm sends the same errors through NVML and the kernel log. Each source then sends a code that only it reports, whose events
// show that the source has been read to the end.
func (s *soak) xidStorm(during func()) {
	index, id := s.randomGPU()
	shared := 1 + s.random.IntN(2000)
	nvmlOnly := 1 + s.random.IntN(2000)
	s.events.expectErrors(id, 31, shared)
	s.events.expectErrors(id, 43, nvmlOnly)
	s.events.expectErrors(id, 45, 1)
	// The stand-in tracks its position by counting Xids, so one line with the total replaces all earlier Xid lines.
	s.removeLines(s.xidLines...)
	s.xidLines = []string{fmt.Sprint("0 Xid 0 ", s.xids), fmt.Sprint(index, " Xid 31 ", shared), fmt.Sprint(index, " Xid 43 ", nvmlOnly)}
	s.xids += shared + nvmlOnly
	s.addLines(s.xidLines...)
	s.writeToKernelLog(append(slices.Repeat([]string{xid(index, 31)}, shared), xid(index, 45)))
	during()
}

func (s *soak) kernelLogStorm(during func()) {
	index, id := s.randomGPU()
	count := 1 + s.random.IntN(2000)
	s.events.expectErrors(id, 13, 2*count)
	records := slices.Repeat([]string{xid(index, 13)}, count)
	s.writeToKernelLog(records)
	during()
	s.writeToKernelLog(records)
}

func (s *soak) writeToKernelLog(records []string) {
	require.NoError(s.tb, s.kernel.file.SetWriteDeadline(time.Now().Add(telemetrytest.Timeout)))
	s.kernel.write(records...)
}

// appearAndDisappear adds scenario lines that make devices or processes appear in the metrics, and then removes the lines. Neither
// change may cause an event.
func (s *soak) appearAndDisappear(ids, lines []string, during func()) {
	awaitReported := func(want int) {
		s.await(fmt.Sprint(want, " of ", ids, " to be in the metrics"), func() bool {
			return len(slices.DeleteFunc(s.collections(2).IDs(), func(id string) bool { return !slices.Contains(ids, id) })) == want
		})
	}
	s.addLines(lines...)
	awaitReported(len(ids))
	during()
	s.removeLines(lines...)
	awaitReported(0)
}

func (s *soak) partitionGPU(during func()) {
	index, _ := s.randomGPU()
	ids := make([]string, 1+s.random.IntN(7))
	lines := nvmltest.MIG(index, len(ids))
	for slot := range ids {
		// A MIG instance gets a new UUID each time it is created.
		ids[slot] = fmt.Sprintf("MIG-round-%d-%d", s.rounds, slot)
		lines = append(lines, fmt.Sprint(nvmltest.Instance(index, slot), " GetUUID ", ids[slot]))
	}
	s.appearAndDisappear(ids, lines, during)
}

func (s *soak) startGPUProcesses(during func()) {
	index, _ := s.randomGPU()
	var ids, uses []string
	for range 1 + s.random.IntN(8) {
		process := s.spawn()
		defer s.kill(process)
		uses = append(uses, fmt.Sprint(process.Process.Pid, ":10"))
		// Inside a container, the driver's pids are counted but not reported as processes.
		if host.Root("/").InHostPIDNamespace() {
			ids = append(ids, fmt.Sprint("process-", process.Process.Pid))
		}
	}
	list := strings.Join(uses, " ")
	s.appearAndDisappear(ids, []string{fmt.Sprint(index, " GetComputeRunningProcesses ", list), fmt.Sprint(index, " GetProcessUtilization ", list)}, during)
}

func (s *soak) rejectExports(during func()) {
	s.events.rejecting.Store(true)
	// Cause an event, so that at least one batch is rejected whichever faults overlap.
	before := s.events.rejectedBatches.Load()
	s.finishJob(s.registerJob(client.Registration{}))
	s.await("events to be rejected", func() bool { return s.events.rejectedBatches.Load() > before })
	during()
	s.events.rejecting.Store(false)
}

func (s *soak) reload(during func()) {
	old := s.probe()
	require.NoError(s.tb, s.collector.Process.Signal(syscall.SIGHUP))
	s.await("the old probe to end", func() bool { return processExited(old) })
	s.await("the new receiver to read", func() bool {
		snapshots, _ := s.api.Devices(s.tb.Context())
		return slices.ContainsFunc(snapshots, func(d device.Snapshot) bool { return d.ID == nvmltest.UUID(soakGPUs-1) })
	})
	during()
}

func (s *soak) awaitTarget(id string, state watchdog.State) {
	s.tb.Helper()
	s.await(fmt.Sprint(id, " to be ", state), func() bool { return s.stats(id).State == state })
}

// killService kills the service. It then acts as the supervisor: it restarts the service after the restart command has run.
func (s *soak) killService(during func()) {
	s.awaitTarget("service", watchdog.StateActive)
	s.events.expect("service", "fault crash", "restart crash", "recovery crash")
	s.kill(s.service)
	s.await("the restart command", func() bool { return s.stats("service").Restarted && os.Remove(s.path("asked")) == nil })
	during()
	s.startService()
	s.awaitTarget("service", watchdog.StateActive)
}

func (s *soak) registerJob(registration client.Registration) (id string) {
	s.jobs++
	id = fmt.Sprint("job-", s.jobs)
	registration.StartupGrace = new(client.Duration)
	require.NoError(s.tb, s.api.Register(s.tb.Context(), id, registration))
	return id
}

func (s *soak) finishJob(id string) {
	s.events.expect(id, "finished")
	require.NoError(s.tb, s.api.Finish(s.tb.Context(), id, 0))
	s.awaitTarget(id, watchdog.StateFinished)
}

func jobPauses(kind watchdog.FaultKind, registration client.Registration) func(*soak, func()) {
	return func(s *soak, during func()) {
		id := s.registerJob(registration)
		s.events.expect(id, joinWords("fault", kind.String()), joinWords("recovery", kind.String()))
		s.awaitTarget(id, watchdog.StateFaulted)
		during()
		// The first heartbeat sets the baseline of progress. Each heartbeat announces a quiet period, because this test may be
		// slow to continue.
		for step := range uint64(2) {
			_, err := s.api.Heartbeat(s.tb.Context(), id, client.Heartbeat{Progress: &step, QuietFor: new(client.Duration(time.Hour))})
			require.NoError(s.tb, err)
		}
		s.awaitTarget(id, watchdog.StateActive)
		s.finishJob(id)
	}
}

func (s *soak) failJob(during func()) {
	id := s.registerJob(client.Registration{})
	s.events.expect(id, "fault crash")
	require.NoError(s.tb, s.api.Finish(s.tb.Context(), id, 1+s.random.IntN(255)))
	s.awaitTarget(id, watchdog.StateFaulted)
	during()
}

func (s *soak) killJob(during func()) {
	process := s.spawn()
	defer s.kill(process)
	id := s.registerJob(client.Registration{PID: int32(process.Process.Pid)})
	s.events.expect(id, "fault crash")
	during()
	// The kernel keeps the exit status until the process is waited for.
	require.NoError(s.tb, process.Process.Kill())
	s.awaitTarget(id, watchdog.StateFaulted)
}
