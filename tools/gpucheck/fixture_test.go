//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// unpackedBundle is the bundle as a user unpacks it, and the stand-in libraries that it runs on.
type unpackedBundle struct {
	program, cuda string
	nvml          []byte
}

func mustRun(t *testing.T, name string, arguments ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(name, arguments...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	return strings.TrimSpace(string(output))
}

func unpack(t *testing.T) *unpackedBundle {
	dir := filepath.Join(t.TempDir(), "a user's place")
	archive := mustRun(t, "./bundle.sh", dir)
	info, err := os.Stat(archive)
	require.NoError(t, err)
	require.Less(t, info.Size(), int64(32<<20))
	mustRun(t, "tar", "-C", dir, "-xzf", archive)

	u := &unpackedBundle{program: filepath.Join(dir, "gpu-check", "gpu-check"), cuda: t.TempDir()}
	mustRun(t, "cc", "-Wall", "-Werror", "-shared", "-fPIC", "-o", filepath.Join(u.cuda, "libcuda.so.1"), "testdata/libcuda.c")
	u.nvml, err = nvmltest.Compile()
	require.NoError(t, err)
	return u
}

// gpu is one GPU of testdata/gpu.xml.
type gpu struct {
	UUID, Instance, Bus string
	PID                 int
}

// machine has a stand-in NVML and a stand-in nvidia-smi that agree. Both show the built-in load after it starts.
type machine struct {
	*unpackedBundle
	t      *testing.T
	driver nvmltest.Driver
	gpus   []*gpu
	// loaded is the id of the device that the built-in load was started on.
	loaded string
	// env is added to the check's environment.
	env []string
}

const (
	uuid0      = "GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77"
	uuid1      = "GPU-9a1c44e0-77aa-4c1b-8f00-31d2c6b0e5f2"
	instanceID = "MIG-c6d4f1ef-42e4-5de3-91c7-45d71c87eb3f"
)

// newMachine returns a machine with two idle GPUs, the second with one MIG instance. The lines are appended to the scenario.
func (u *unpackedBundle) newMachine(t *testing.T, lines ...string) *machine {
	m := &machine{unpackedBundle: u, t: t, driver: nvmltest.Driver{Dir: t.TempDir()}}
	m.gpus = []*gpu{{UUID: uuid0, Bus: "1A"}, {UUID: uuid1, Bus: "1B", Instance: instanceID}}
	require.NoError(t, m.driver.Install(u.nvml))
	// Override two defaults that would fail the check: the stand-in's energy does not grow, and its tensor cores are busy.
	require.NoError(t, m.driver.Add(slices.Concat(nvmltest.H100s(2), []string{
		"0 GetUUID " + uuid0, "1 GetUUID " + uuid1, "* Field/83 !3", "* Field/1005 0", "* GetTemperature 31", "* GetUtilizationRates 0 11",
		fmt.Sprint("* GetMemoryInfo_v2 ", 81920<<20, 1<<20, 81407<<20, 512<<20),
	}, nvmltest.MIG(1, 1), []string{fmt.Sprint(nvmltest.Instance(1, 0), " GetUUID ", instanceID)}, lines)...))
	telemetrytest.Tree(t, m.driver.Dir, map[string]string{
		"nvidia-smi": "#!/bin/sh\ncase \"$*\" in -L) cat \"${0%/*}/list\";; '-q -x') cat \"${0%/*}/query\";; *) exit 2;; esac\n",
		"list": fmt.Sprintf("GPU 0: Simulated H100 (UUID: %s)\nGPU 1: Simulated H100 (UUID: %s)\n  MIG 1g.10gb     Device  0: (UUID: %s)\n",
			uuid0, uuid1, instanceID),
	})
	require.NoError(t, os.Chmod(m.path("nvidia-smi"), 0o700))
	m.writeSMIOutput()
	return m
}

func (m *machine) path(name string) string { return filepath.Join(m.driver.Dir, name) }

func (m *machine) writeSMIOutput() {
	var query bytes.Buffer
	require.NoError(m.t, template.Must(template.ParseFiles("testdata/gpu.xml")).Execute(&query, m.gpus))
	require.NoError(m.t, os.WriteFile(m.path("query"), query.Bytes(), 0o600))
}

// addProcess puts a process on a GPU, or on the GPU's MIG instance.
func (m *machine) addProcess(index, pid int) {
	m.gpus[index].PID = pid
	m.writeSMIOutput()
	uses := fmt.Sprintf(" GetComputeRunningProcesses %d:%d", pid, 768<<20)
	lines := []string{fmt.Sprint(index, uses), fmt.Sprint(index, " GetTemperature 59"), fmt.Sprint(nvmltest.Instance(index, 0), uses)}
	if m.gpus[index].Instance == "" {
		lines = append(lines, fmt.Sprint(index, " GetUtilizationRates 100 11"), fmt.Sprintf("%d GetProcessUtilization %d:97", index, pid))
	}
	require.NoError(m.t, m.driver.Add(lines...))
}

// checkResult is the result of one run of gpu-check.
type checkResult struct {
	status      int
	output, dir string
}

func (r checkResult) read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	require.NoError(t, err, r.output)
	return string(content)
}

// check runs the bundle with no Go on its PATH.
func (m *machine) check(arguments ...string) checkResult {
	var output bytes.Buffer
	cmd := exec.Command(m.program, append([]string{"--out", "found", "--settle", "10ms", "--window", "400ms"}, arguments...)...)
	cmd.Dir = m.t.TempDir()
	cmd.Stdout = &output
	cmd.Stderr = &output
	cmd.Env = []string{"PATH=" + m.driver.Dir + ":/usr/bin:/bin", "LD_LIBRARY_PATH=" + m.driver.Dir + ":" + m.cuda, "STANDIN_LOADED=" + m.path("loaded")}
	cmd.Env = append(cmd.Env, m.env...)
	require.NoError(m.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The status is in ProcessState.
		close(exited)
	}()
	defer func() { _ = cmd.Process.Kill() }() // It has ended, unless the test failed.
	for {
		select {
		case <-exited:
			return checkResult{cmd.ProcessState.ExitCode(), output.String(), filepath.Join(cmd.Dir, "found")}
		case <-time.After(pollInterval):
		}
		var pid int
		content, _ := os.ReadFile(m.path("loaded"))
		if _, err := fmt.Sscanln(string(content), &pid, &m.loaded); err == nil {
			m.addProcess(slices.IndexFunc(m.gpus, func(g *gpu) bool { return g.UUID == m.loaded || g.Instance == m.loaded }), pid)
			require.NoError(m.t, os.Remove(m.path("loaded")))
		}
	}
}
