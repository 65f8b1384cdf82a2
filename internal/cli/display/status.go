package display

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var (
	statusTones = map[device.Status]Tone{
		device.StatusUnknown: Doubtful, device.StatusHealthy: Good, device.StatusWarning: Doubtful,
		device.StatusCritical: Bad, device.StatusError: Bad, device.StatusOffline: Bad,
	}
	verdictTones = map[device.State]Tone{
		device.StateUnknown: Doubtful, device.StateOK: Good, device.StatePredictedFailure: Doubtful, device.StateDegraded: Bad, device.StateFailed: Bad,
	}
	targetTones = map[watchdog.State]Tone{
		watchdog.StateActive: Good, watchdog.StateUnknown: Doubtful, watchdog.StateFaulted: Bad, watchdog.StateRestarting: Bad, watchdog.StateFailed: Bad,
	}
)

// Status returns the tables of a host's devices, the work on them, its blind spots and its targets. It leaves out any that is empty.
func Status(host *client.Devices, targets []watchdog.TargetStats, colour bool) string {
	return cmp.Or(render(colour, deviceGrid(host), workGrid(host), blindGrid(host), targetGrid(targets)), "There is no device and no target.\n")
}

func deviceGrid(host *client.Devices) Grid {
	grid := Grid{Cells("DEVICE", "NAME", "SCORE", "STATUS", "VERDICT", "BUSY", "MEMORY", "TEMP", "POWER", "REASON")}
	instances, known := map[string][]*device.Snapshot{}, map[string]bool{}
	for i := range host.Devices {
		s := &host.Devices[i]
		instances[s.Parent], known[s.ID] = append(instances[s.Parent], s), true
	}
	for i := range host.Devices {
		if s := &host.Devices[i]; s.Kind != device.KindProcess && !known[s.Parent] {
			grid = append(grid, deviceRow(host, s, ""))
			for _, instance := range instances[s.ID] {
				grid = append(grid, deviceRow(host, instance, "  "))
			}
		}
	}
	return grid
}

func deviceRow(host *client.Devices, s *device.Snapshot, indent string) []Cell {
	var score *float64
	if s.Status != device.StatusUnknown {
		score = &s.Score
	}
	reason := s.Message
	if s.Fault.State == device.StateOK && s.Status == device.StatusHealthy {
		reason = ""
	} else if s.Fault.Action != device.ActionNone {
		reason += "; action: " + s.Fault.Action.String()
	}
	if host.Stale(s) {
		reason = strings.TrimSpace(fmt.Sprintf("Last read %v ago. %s", span(host.Time.Sub(s.Time)), reason))
	}
	r := s.Readings
	return slices.Concat(
		Cells(indent+s.ID, s.Name, number("%.3f", score, 1)),
		[]Cell{{s.Status.String(), statusTones[s.Status]}, {s.Fault.State.String(), verdictTones[s.Fault.State]}},
		Cells(number("%.0f%%", read(r, device.ComputeUtilization), 100), memory(read(r, device.MemoryUsed), read(r, device.MemoryTotal)),
			number("%.0f C", read(r, device.Temperature), 1), number("%.0f W", read(r, device.PowerDraw), 1), reason),
	)
}

func read(readings device.Readings, sensor device.Sensor) *float64 {
	if value, ok := readings.Value(sensor); ok {
		return &value
	}
	return nil
}

func workGrid(host *client.Devices) Grid {
	grid := Grid{Cells("ON DEVICE", "PID", "PROCESS", "BUSY", "MEMORY", "OWNER")}
	for i := range host.Devices {
		s := &host.Devices[i]
		for _, p := range s.Processes {
			grid = append(grid, Cells(s.ID, strconv.Itoa(p.PID), p.Name,
				number("%.0f%%", read(p.Readings, device.ComputeUtilization), 100), memory(read(p.Readings, device.MemoryUsed), nil), owner(&p.Owner)))
		}
		if more := s.Omitted.OverLimit + s.Omitted.Unidentified; more > 0 {
			grid = append(grid, Cells(s.ID, "", fmt.Sprintf("(%d not listed)", more), "", "", ""))
		}
		// The kubelet does not say which process is whose.
		for _, a := range s.Allocations {
			grid = append(grid, Cells(s.ID, "", "", "", "", fmt.Sprintf("pod %s/%s, container %s", a.Namespace, a.Pod, a.Container)))
		}
	}
	return grid
}

func owner(o *device.Owner) string {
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

func blindGrid(host *client.Devices) Grid {
	grid := Grid{Cells("BACKEND", "STATE", "REASON")}
	for i := range host.Backends {
		if b := &host.Backends[i]; b.Starting || blind(host, b) {
			grid = append(grid, backendRow(host, b))
		}
	}
	return grid
}

func targetGrid(targets []watchdog.TargetStats) Grid {
	grid := Grid{Cells("TARGET", "USER", "STATE", "BREAKER", "PROGRESS", "LAST", "FAULTS", "RESTARTS", "REASON")}
	for i := range targets {
		t := &targets[i]
		var reasons []string
		var progress, last string
		breaker := Cell{Text: t.Breaker.State.String()}
		if t.Fault != nil {
			reasons = append(reasons, strings.TrimSuffix(t.Fault.Kind.String()+": "+t.Fault.Detail, ": "))
		}
		if t.Breaker.State != watchdog.BreakerClosed {
			breaker.Tone, reasons = Doubtful, append(reasons, "breaker: "+t.Breaker.Reason)
		}
		if t.Progress > 0 {
			progress, last = strconv.FormatUint(t.Progress, 10), span(t.SinceProgress)+" ago"
		}
		grid = append(grid, slices.Concat(
			Cells(t.ID, t.Scope), []Cell{{t.State.String(), targetTones[t.State]}, breaker},
			Cells(progress, last, strconv.FormatUint(t.Faults, 10), strconv.FormatUint(t.Restarts, 10), strings.Join(reasons, "; ")),
		))
	}
	return grid
}

func span(d time.Duration) string { return d.Round(time.Second).String() }
