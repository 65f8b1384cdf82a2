package display

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var (
	statusColors = map[device.Status]textColor{
		device.StatusUnknown: yellow, device.StatusHealthy: green, device.StatusWarning: yellow,
		device.StatusCritical: red, device.StatusError: red, device.StatusOffline: red,
	}
	verdictColors = map[device.State]textColor{
		device.StateUnknown: yellow, device.StateOK: green, device.StatePredictedFailure: yellow, device.StateDegraded: red, device.StateFailed: red,
	}
	targetColors = map[watchdog.State]textColor{
		watchdog.StateActive: green, watchdog.StateUnknown: yellow, watchdog.StateFaulted: red, watchdog.StateRestarting: red, watchdog.StateFailed: red,
	}
)

// Status returns the output of the status command: tables of devices, processes on GPUs, jobs,
// backends with a problem, and watchdog targets. Empty tables are omitted.
func Status(host *client.Devices, targets []watchdog.TargetStats, color bool) string {
	text := renderTables(color, deviceTable(host), processTable(host), jobTable(host), backendProblemTable(host), targetTable(targets))
	return cmp.Or(text, "No devices or targets were found.\n")
}

// deviceTable lists each MIG instance indented under its GPU.
func deviceTable(host *client.Devices) table {
	rows := table{plainCells("DEVICE", "INDEX", "NAME", "SCORE", "STATUS", "VERDICT", "BUSY", "MEMORY", "TEMP", "POWER", "REASON")}
	instances := map[string][]*device.Snapshot{}
	listed := map[string]bool{}
	for i := range host.Devices {
		s := &host.Devices[i]
		instances[s.Parent] = append(instances[s.Parent], s)
		listed[s.ID] = true
	}
	for i := range host.Devices {
		if s := &host.Devices[i]; s.Kind != device.KindProcess && !listed[s.Parent] {
			rows = append(rows, deviceRow(host, s, ""))
			for _, instance := range instances[s.ID] {
				rows = append(rows, deviceRow(host, instance, "  "))
			}
		}
	}
	return rows
}

func deviceRow(host *client.Devices, s *device.Snapshot, indent string) []cell {
	var score *float64
	if s.Status != device.StatusUnknown {
		score = &s.Score
	}
	return []cell{
		{text: indent + s.ID},
		{text: gpuIndex(&s.Identity)},
		{text: s.Name},
		{text: formatNumber("%.3f", score, 1)},
		{text: s.Status.String(), color: statusColors[s.Status]},
		{text: s.Fault.State.String(), color: verdictColors[s.Fault.State]},
		{text: formatPercent(optionalReading(s.Readings, device.ComputeUtilization))},
		{text: formatMemory(optionalReading(s.Readings, device.MemoryUsed), optionalReading(s.Readings, device.MemoryTotal))},
		{text: formatNumber("%.0f C", optional(s.Readings.MainTemperature()), 1)},
		{text: formatNumber("%.0f W", optionalReading(s.Readings, device.PowerDraw), 1)},
		{text: deviceReason(host, s), noDash: true},
	}
}

// deviceReason is empty when nothing is wrong. A low score alone is not a problem, because load lowers it.
func deviceReason(host *client.Devices, s *device.Snapshot) string {
	var parts []string
	if host.Stale(s) {
		parts = append(parts, "Last read "+formatDuration(host.Time.Sub(s.Time))+" ago.")
	}
	if s.Fault.State != device.StateOK {
		parts = append(parts, check.MessageWithAction(s))
	}
	return strings.Join(parts, " ")
}

func optionalReading(readings device.Readings, sensor device.Sensor) *float64 {
	return optional(readings.Value(sensor))
}

func optional(value float64, ok bool) *float64 {
	if !ok {
		return nil
	}
	return &value
}

func processTable(host *client.Devices) table {
	rows := table{plainCells("ON DEVICE", "PID", "PROCESS", "BUSY", "MEMORY", "OWNER")}
	for i := range host.Devices {
		s := &host.Devices[i]
		for _, p := range s.Processes {
			rows = append(rows, plainCells(s.ID, strconv.Itoa(p.PID), p.Name,
				formatPercent(optionalReading(p.Readings, device.ComputeUtilization)), formatMemory(optionalReading(p.Readings, device.MemoryUsed), nil), formatOwner(&p.Owner)))
		}
		if more := s.Omitted.OverLimit + s.Omitted.Unidentified; more > 0 {
			rows = append(rows, plainCells(s.ID, "", fmt.Sprintf("(%d not listed)", more), "", "", ""))
		}
		// The kubelet reports containers but not their processes, so each allocation has a row of its own.
		for _, a := range s.Allocations {
			rows = append(rows, plainCells(s.ID, "", "", "", "", fmt.Sprintf("pod %s/%s, container %s", a.Namespace, a.Pod, a.Container)))
		}
	}
	return rows
}

func formatOwner(o *device.Owner) string {
	switch {
	case o.SlurmJobID != "":
		return "Slurm job " + o.SlurmJobID
	case o.PodUID != "":
		return "pod " + o.PodUID
	case o.ContainerID != "":
		return fmt.Sprintf("container %.12s", o.ContainerID)
	}
	return ""
}

func backendProblemTable(host *client.Devices) table {
	rows := table{plainCells("BACKEND", "STATE", "REASON")}
	for i := range host.Backends {
		if b := &host.Backends[i]; b.Starting || isOutage(host, b) {
			rows = append(rows, backendRow(host, b))
		}
	}
	return rows
}

func targetTable(targets []watchdog.TargetStats) table {
	rows := table{plainCells("TARGET", "USER", "STATE", "BREAKER", "PROGRESS", "LAST PROGRESS", "FAULTS", "RESTARTS", "REASON")}
	for i := range targets {
		rows = append(rows, targetRow(&targets[i]))
	}
	return rows
}

func targetRow(t *watchdog.TargetStats) []cell {
	var reasons []string
	if t.Fault != nil {
		reasons = append(reasons, strings.TrimSuffix(t.Fault.Kind.String()+": "+t.Fault.Detail, ": "))
	}
	breaker := cell{text: t.Breaker.State.String()}
	if t.Breaker.State != watchdog.BreakerClosed {
		breaker.color = yellow
		reasons = append(reasons, "breaker: "+t.Breaker.Reason)
	}
	var progress, lastProgress string
	if t.Progress > 0 {
		progress = strconv.FormatUint(t.Progress, 10)
		lastProgress = formatDuration(t.SinceProgress) + " ago"
	}
	return []cell{
		{text: t.ID},
		{text: t.Scope},
		{text: t.State.String(), color: targetColors[t.State]},
		breaker,
		{text: progress},
		{text: lastProgress},
		{text: strconv.FormatUint(t.Faults, 10)},
		{text: strconv.FormatUint(t.Restarts, 10)},
		{text: strings.Join(reasons, "; "), noDash: true},
	}
}
