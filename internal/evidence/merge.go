package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

// Merge combines the reports of several hosts about one job, and names the suspects among all their ranks.
// A process that is in several reports counts once, because srun may run several tasks on a host.
func Merge(reports []client.Evidence) *client.Evidence {
	merged := &client.Evidence{Subject: reports[0].Subject, Time: reports[0].Time}
	var groups stackGroups
	type processKey struct {
		host string
		pid  int32
	}
	seenProcesses := map[processKey]bool{}
	seenHosts := map[string]bool{}
	hostsByNote := map[string][]string{}
	for i := range reports {
		report := &reports[i]
		groupIDs := map[int]int{}
		for _, group := range report.Groups {
			groupIDs[group.ID] = groups.add(group.Stack)
		}
		for _, p := range report.Processes {
			p.Host = cmp.Or(p.Host, report.Host)
			p.Group = groupIDs[p.Group]
			if key := (processKey{p.Host, p.PID}); !seenProcesses[key] {
				seenProcesses[key] = true
				merged.Processes = append(merged.Processes, p)
			}
		}
		if seenHosts[report.Host] {
			continue
		}
		seenHosts[report.Host] = true
		for _, event := range report.DeviceEvents {
			event.Host = cmp.Or(event.Host, report.Host)
			merged.DeviceEvents = append(merged.DeviceEvents, event)
		}
		for _, note := range report.Missing {
			hostsByNote[note] = append(hostsByNote[note], report.Host)
		}
		if len(merged.Output) == 0 {
			merged.Output = report.Output
		}
	}
	for _, note := range slices.Sorted(maps.Keys(hostsByNote)) {
		merged.Missing = append(merged.Missing, fmt.Sprintf("%s (on %s)", note, someOf(hostsByNote[note])))
	}
	merged.Groups = groups.list
	checkRanks(merged, len(seenHosts))
	conclude(merged)
	return cleaned(merged, math.MaxInt)
}

// checkRanks compares the numbers of all hosts: a rank that one host misses may run on another, and the last rank of a host is missed only here.
func checkRanks(merged *client.Evidence, hosts int) {
	dead := map[int]bool{}
	for _, p := range merged.Processes {
		if p.Rank != nil {
			othersDead, seen := dead[*p.Rank]
			dead[*p.Rank] = p.State == client.ProcessDead && (othersDead || !seen)
		}
	}
	merged.Processes = slices.DeleteFunc(merged.Processes, func(p client.ProcessEvidence) bool {
		return p.State == client.ProcessDead && p.Rank != nil && !dead[*p.Rank]
	})
	ranks := slices.Sorted(maps.Keys(dead))
	if len(ranks) == 0 {
		return
	}
	unnumbered := slices.ContainsFunc(merged.Processes, func(p client.ProcessEvidence) bool { return p.IsRank && p.Rank == nil })
	// With one rank on each host, it is more likely that a report is missing.
	if rank, found := missingRank(ranks, 0, false); found && len(ranks) > hosts && !unnumbered {
		merged.Processes = append(merged.Processes, deadRank(0, &rank).found)
	} else if absent := ranks[len(ranks)-1] + 1 - len(ranks); absent > 0 {
		merged.Missing = append(merged.Missing, fmt.Sprintf("%d of the ranks up to %d: check that every host has sent a report", absent, ranks[len(ranks)-1]))
	}
}

// AddKnown adds to a job's evidence what only a collector knows: its dead ranks, and the devices' history.
func AddKnown(e, known *client.Evidence) {
	for _, dead := range known.Processes {
		if dead.State != client.ProcessDead || dead.PID == 0 {
			continue
		}
		e.Processes = slices.DeleteFunc(e.Processes, func(p client.ProcessEvidence) bool {
			return p.PID == dead.PID || (p.Rank != nil && dead.Rank != nil && *p.Rank == *dead.Rank)
		})
		if dead.Rank != nil || !slices.ContainsFunc(e.Processes, func(p client.ProcessEvidence) bool { return p.Rank != nil }) {
			e.Processes = append(e.Processes, dead)
		}
	}
	e.Host = known.Host
	e.DeviceEvents = known.DeviceEvents
	conclude(e)
}
