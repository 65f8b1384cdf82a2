// Package jobtest simulates a host with processes on its GPUs, for tests on simulated time.
package jobtest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// The readings of a GPU at each load.
var (
	Working  = readings(1, 600, 0.6)
	Spinning = readings(1, 100, 0)
	Idle     = readings(0, 70, 0)
)

func readings(utilization, watts, tensor float64) device.Readings {
	return slices.Clip(device.Readings{
		{Sensor: device.ComputeUtilization, Value: utilization},
		{Sensor: device.TensorActivity, Value: tensor},
		{Sensor: device.PowerDraw, Value: watts},
		{Sensor: device.PowerLimit, Value: 700},
	})
}

// Host is a directory with a proc tree, and the GPUs. Change it only while nothing reads it.
type Host struct {
	Root host.Root
	GPUs []device.Snapshot
	tb   testing.TB
}

// New returns a host with idle GPUs named GPU-0, GPU-1 and so on.
func New(tb testing.TB, gpus int) *Host {
	h := &Host{Root: host.Root(tb.TempDir()), tb: tb}
	telemetrytest.Tree(tb, string(h.Root), map[string]string{"proc/stat": "btime 1700000000\n", "proc/uptime": "1000.0 1000.0\n"})
	require.NoError(tb, os.Symlink("2", h.Root.Path("proc/self")))
	for i := range gpus {
		h.GPUs = append(h.GPUs, device.Snapshot{Identity: device.Identity{ID: fmt.Sprint("GPU-", i)}, Readings: Idle})
	}
	return h
}

// Collect gives the GPUs' snapshots the current time.
func (h *Host) Collect() {
	for i := range h.GPUs {
		h.GPUs[i].Time = time.Now()
	}
}

// Snapshots returns a copy of the GPUs.
func (h *Host) Snapshots() []device.Snapshot { return slices.Clone(h.GPUs) }

// Process is a process of this user. Its parent is pid 1 and its name is python, unless they are set.
type Process struct {
	PID, Parent, Group int
	Name, Cgroup       string
	// State is a letter, as ps shows it.
	State                               string
	ResidentPages, SystemTicks, Written int
}

// Put creates or changes a process.
func (h *Host) Put(p Process) {
	name := cmp.Or(p.Name, "python")
	telemetrytest.Tree(h.tb, h.dir(p.PID), map[string]string{
		"stat": fmt.Sprintf("%d (%s) %s %d %d 1 0 -1 0 0 0 0 0 0 %d 0 0 20 0 1 0 %[1]d 0 %[7]d%s\n",
			p.PID, name, cmp.Or(p.State, "S"), max(p.Parent, 1), cmp.Or(p.Group, p.PID), p.SystemTicks, p.ResidentPages, strings.Repeat(" 0", 28)),
		"status": fmt.Sprintf("Name:\t%s\nUid:\t%d\t%[2]d\t%[2]d\t%[2]d\n", name, os.Getuid()),
		"io":     fmt.Sprintf("rchar: 0\nwchar: %d\nsyscr: 0\nsyscw: 0\nread_bytes: 0\nwrite_bytes: 0\ncancelled_write_bytes: 0\n", p.Written),
		"comm":   name + "\n", "cgroup": "0::" + cmp.Or(p.Cgroup, "/") + "\n", "fd/0": "",
	})
}

func (h *Host) dir(pid int) string { return h.Root.Path("proc", fmt.Sprint(pid)) }

// Run creates a process on a GPU, and gives the GPU a load.
func (h *Host) Run(gpu int, load device.Readings, p Process) {
	h.Put(p)
	h.GPUs[gpu].Readings = load
	h.GPUs[gpu].Processes = append(h.GPUs[gpu].Processes, device.Process{
		PID: p.PID, Name: cmp.Or(p.Name, "python"), Started: time.Now(), Owner: host.OwnerOf(p.Cgroup),
	})
}

// Exit ends a process.
func (h *Host) Exit(pid int) {
	require.NoError(h.tb, os.RemoveAll(h.dir(pid)))
	for i := range h.GPUs {
		h.GPUs[i].Processes = slices.DeleteFunc(slices.Clone(h.GPUs[i].Processes), func(p device.Process) bool { return p.PID == pid })
	}
}

// Print appends a line to a process's standard output, which is a file from the first call on.
func (h *Host) Print(pid int, line string) {
	file, err := os.OpenFile(h.dir(pid)+"/fd/1", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(h.tb, err)
	_, err = file.WriteString(line + "\n")
	require.NoError(h.tb, errors.Join(err, file.Close()))
}

// Slurm returns the cgroup of a Slurm job's task.
func Slurm(job int) string {
	return fmt.Sprintf("/system.slice/slurmstepd.scope/job_%d/step_0/user/task_0", job)
}
