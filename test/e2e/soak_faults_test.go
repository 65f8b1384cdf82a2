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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// renewal is how much of the collector a fault has replaced.
type renewal int

const (
	renewsNothing renewal = iota
	renewsProbe
	renewsReceiver
)

type soakFault struct {
	name string
	// inject tells the ledger what events are due, brings the fault on, calls meanwhile, and ends the fault.
	inject func(s *soak, meanwhile func())
	renews renewal
	// streams is true of errors, which are lost with whatever was reading them.
	streams bool
	// depth orders the faults of an episode, from the one that lasts longest.
	depth int
}

// clashesWith keeps a reload from the faults whose events would then depend on its timing.
func (f soakFault) clashesWith(other soakFault) bool {
	spoils := func(a, b soakFault) bool { return a.renews == renewsReceiver && (b.streams || b.renews == renewsProbe) }
	return spoils(f, other) || spoils(other, f)
}

var driverFaults = []soakFault{
	{name: "hang", inject: callFails("!hang", watchdog.FaultHeartbeatFailure), renews: renewsProbe},
	{name: "crash", inject: callFails("!crash", watchdog.FaultCrash), renews: renewsProbe},
	{name: "probe killed", inject: (*soak).killProbe, renews: renewsProbe},
	{name: "lost GPU", inject: gpuFails("* !15", device.ReasonLost), renews: renewsProbe},
	{name: "driver gone", inject: (*soak).removeDriver, renews: renewsProbe},
	{name: "reset required", inject: gpuFails("Field/230 1", device.ReasonResetRequired)},
	{name: "Xid storm", inject: (*soak).stormInDriver, streams: true},
	{name: "MIG layout", inject: (*soak).partGPU},
	{name: "GPU processes", inject: (*soak).occupyGPU},
}

var otherFaults = []soakFault{
	{name: "consumer refusing", inject: (*soak).refuse, depth: -1},
	{name: "kernel log storm", inject: (*soak).stormInKernelLog, streams: true},
	{name: "service killed", inject: (*soak).killService},
	{name: "job stalls", inject: jobPauses(watchdog.FaultStall, client.Registration{StallTimeout: briefly})},
	{name: "job falls silent", inject: jobPauses(watchdog.FaultHeartbeatFailure, client.Registration{HeartbeatTimeout: briefly})},
	{name: "job fails", inject: (*soak).failJob},
	{name: "job exits", inject: (*soak).exitJob},
	{name: "reload", inject: (*soak).reload, renews: renewsReceiver, depth: 1},
}

const briefly = client.Duration(100 * time.Millisecond)

func (s *soak) anyGPU() (index int, id string) {
	index = s.random.IntN(soakGPUs)
	return index, nvmltest.UUID(index)
}

// expectProbeFault first lets the probe's backoff run out, if it has grown to seconds.
func (s *soak) expectProbeFault(kind watchdog.FaultKind, gpu string) {
	if s.stats(cuda.TargetID).Attempts > 7 {
		s.await("the probe's restarts to be forgotten", func() bool { return s.stats(cuda.TargetID).Attempts == 0 })
	}
	s.ledger.expect(cuda.TargetID, words("fault", kind.String(), gpu), words("recovery", kind.String()))
	s.ledger.excuseUnread()
}

func callFails(answer string, kind watchdog.FaultKind) func(*soak, func()) {
	calls := []string{"GetTemperature", "GetMemoryInfo_v2", "GetFieldValues", "GpmMetricsGet", "GetComputeRunningProcesses"}
	return func(s *soak, meanwhile func()) {
		index, id := s.anyGPU()
		line := fmt.Sprint(index, " ", calls[s.random.IntN(len(calls))], " ", answer)
		s.expectProbeFault(kind, id)
		s.ledger.expect(id, "degraded unresponsive", "ok none")
		s.add(line)
		s.awaitGPUs(device.ReasonUnresponsive, id)
		s.awaitGPUs(device.ReasonNone, slices.Delete(everyGPU(), index, index+1)...)
		meanwhile()
		s.take(line)
	}
}

func (s *soak) killProbe(meanwhile func()) {
	s.expectProbeFault(watchdog.FaultCrash, "")
	require.NoError(s.tb, syscall.Kill(s.probe(), syscall.SIGKILL))
	meanwhile()
}

func gpuFails(answer string, reason device.Reason) func(*soak, func()) {
	return func(s *soak, meanwhile func()) {
		index, id := s.anyGPU()
		line := fmt.Sprint(index, " ", answer)
		s.ledger.expect(id, words("failed", reason.String()), "ok none")
		s.add(line)
		s.awaitGPUs(reason, id)
		meanwhile()
		s.take(line)
	}
}

func (s *soak) removeDriver(meanwhile func()) {
	for _, id := range everyGPU() {
		s.ledger.expect(id, "unknown driver_absent", "ok none")
	}
	unloaded := []string{"* * !9", "- Init !9"}
	s.add(unloaded...)
	require.NoError(s.tb, s.driver.Install(nil))
	s.awaitGPUs(device.ReasonDriverAbsent, everyGPU()...)
	meanwhile()
	s.installDriver()
	s.take(unloaded...)
}

// stormInDriver has both sources tell of the same errors. Each ends with others of
// its own, whose events show that it has been read to the end.
func (s *soak) stormInDriver(meanwhile func()) {
	index, id := s.anyGPU()
	shared, own := 1+s.random.IntN(2000), 1+s.random.IntN(2000)
	s.ledger.expectErrors(id, 31, shared)
	s.ledger.expectErrors(id, 43, own)
	s.ledger.expectErrors(id, 45, 1)
	// The stand-in counts its way through the Xid lines, so one line stands for all that are past.
	s.take(s.xidLines...)
	s.xidLines = []string{fmt.Sprint("0 Xid 0 ", s.xids), fmt.Sprint(index, " Xid 31 ", shared), fmt.Sprint(index, " Xid 43 ", own)}
	s.xids += shared + own
	s.add(s.xidLines...)
	s.writeToKernelLog(append(slices.Repeat([]string{xid(index, 31)}, shared), xid(index, 45)))
	meanwhile()
}

func (s *soak) stormInKernelLog(meanwhile func()) {
	index, id := s.anyGPU()
	count := 1 + s.random.IntN(2000)
	s.ledger.expectErrors(id, 13, 2*count)
	records := slices.Repeat([]string{xid(index, 13)}, count)
	s.writeToKernelLog(records)
	meanwhile()
	s.writeToKernelLog(records)
}

func (s *soak) writeToKernelLog(records []string) {
	require.NoError(s.tb, s.kernel.file.SetWriteDeadline(time.Now().Add(telemetrytest.Patience)))
	s.kernel.write(records...)
}

// comeAndGo has some lines of the scenario bring devices or processes into the metrics. That is no event.
func (s *soak) comeAndGo(ids, lines []string, meanwhile func()) {
	awaitReported := func(want int) {
		s.await(fmt.Sprint(want, " of ", ids, " to be in the metrics"), func() bool {
			return len(slices.DeleteFunc(s.collections(2).IDs(), func(id string) bool { return !slices.Contains(ids, id) })) == want
		})
	}
	s.add(lines...)
	awaitReported(len(ids))
	meanwhile()
	s.take(lines...)
	awaitReported(0)
}

func (s *soak) partGPU(meanwhile func()) {
	index, _ := s.anyGPU()
	ids := make([]string, 1+s.random.IntN(7))
	lines := nvmltest.MIG(index, len(ids))
	for slot := range ids {
		// An instance is a new device each time that it is made.
		ids[slot] = fmt.Sprintf("MIG-round-%d-%d", s.rounds, slot)
		lines = append(lines, fmt.Sprint(nvmltest.Instance(index, slot), " GetUUID ", ids[slot]))
	}
	s.comeAndGo(ids, lines, meanwhile)
}

func (s *soak) occupyGPU(meanwhile func()) {
	index, _ := s.anyGPU()
	var ids, uses []string
	for range 1 + s.random.IntN(8) {
		process := s.spawn()
		defer s.kill(process)
		uses = append(uses, fmt.Sprint(process.Process.Pid, ":10"))
		// From inside a container the driver's pids are counted, and not named.
		if host.Root("/").SeesHost() {
			ids = append(ids, fmt.Sprint("process-", process.Process.Pid))
		}
	}
	list := strings.Join(uses, " ")
	s.comeAndGo(ids, []string{fmt.Sprint(index, " GetComputeRunningProcesses ", list), fmt.Sprint(index, " GetProcessUtilization ", list)}, meanwhile)
}

func (s *soak) refuse(meanwhile func()) {
	s.ledger.refusing.Store(true)
	// Whatever else happens meanwhile, there is an event to refuse.
	before := s.ledger.refused.Load()
	s.finishJob(s.registerJob(client.Registration{}))
	s.await("events to be refused", func() bool { return s.ledger.refused.Load() > before })
	meanwhile()
	s.ledger.refusing.Store(false)
}

func (s *soak) reload(meanwhile func()) {
	old := s.probe()
	require.NoError(s.tb, s.collector.Process.Signal(syscall.SIGHUP))
	s.await("the old probe to end", func() bool { return gone(old) })
	s.await("the new receiver to read", func() bool {
		snapshots, _ := s.api.Devices(s.tb.Context())
		return slices.ContainsFunc(snapshots, func(d device.Snapshot) bool { return d.ID == nvmltest.UUID(soakGPUs-1) })
	})
	meanwhile()
}

func (s *soak) awaitTarget(id string, state watchdog.State) {
	s.tb.Helper()
	s.await(fmt.Sprint(id, " to be ", state), func() bool { return s.stats(id).State == state })
}

// killService then plays the supervisor that the restart command asks.
func (s *soak) killService(meanwhile func()) {
	s.awaitTarget("service", watchdog.StateActive)
	s.ledger.expect("service", "fault crash", "restart crash", "recovery crash")
	s.kill(s.service)
	s.await("the restart command", func() bool { return s.stats("service").Restarted && os.Remove(s.path("asked")) == nil })
	meanwhile()
	s.startService()
	s.awaitTarget("service", watchdog.StateActive)
}

func (s *soak) registerJob(registration client.Registration) (id string) {
	s.jobs++
	id, registration.StartupGrace = fmt.Sprint("job-", s.jobs), new(client.Duration)
	require.NoError(s.tb, s.api.Register(s.tb.Context(), id, registration))
	return id
}

func (s *soak) finishJob(id string) {
	s.ledger.expect(id, "finished")
	require.NoError(s.tb, s.api.Finish(s.tb.Context(), id, 0))
	s.awaitTarget(id, watchdog.StateFinished)
}

func jobPauses(kind watchdog.FaultKind, registration client.Registration) func(*soak, func()) {
	return func(s *soak, meanwhile func()) {
		id := s.registerJob(registration)
		s.ledger.expect(id, words("fault", kind.String()), words("recovery", kind.String()))
		s.awaitTarget(id, watchdog.StateFaulted)
		meanwhile()
		// The first total is the baseline. It announces a pause, since this test may be slow to go on.
		for step := range uint64(2) {
			_, err := s.api.Heartbeat(s.tb.Context(), id, client.Heartbeat{Progress: &step, QuietFor: new(client.Duration(time.Hour))})
			require.NoError(s.tb, err)
		}
		s.awaitTarget(id, watchdog.StateActive)
		s.finishJob(id)
	}
}

func (s *soak) failJob(meanwhile func()) {
	id := s.registerJob(client.Registration{})
	s.ledger.expect(id, "fault crash")
	require.NoError(s.tb, s.api.Finish(s.tb.Context(), id, 1+s.random.IntN(255)))
	s.awaitTarget(id, watchdog.StateFaulted)
	meanwhile()
}

func (s *soak) exitJob(meanwhile func()) {
	process := s.spawn()
	defer s.kill(process)
	id := s.registerJob(client.Registration{PID: int32(process.Process.Pid)})
	s.ledger.expect(id, "finished")
	meanwhile()
	s.kill(process)
	s.awaitTarget(id, watchdog.StateFinished)
}
