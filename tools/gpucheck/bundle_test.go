//go:build linux

package main

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/opencltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/tools/gpucheck/smi"
)

func TestBundle(t *testing.T) {
	u := unpack(t)
	for name, test := range map[string]func(*testing.T, *unpackedBundle){
		"passes when the readings agree":            testPass,
		"fails on a mismatch":                       testMismatch,
		"fails if the device test fails":            testDeviceTestFails,
		"does not load busy GPUs":                   testBusyGPUsAreNotLoaded,
		"writes a partial report if the load exits": testLoadExitsEarly,
		"explains why it cannot start":              testStartErrors,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, u)
		})
	}
}

func testPass(t *testing.T, u *unpackedBundle) {
	m := u.newMachine(t)
	r := m.check()
	require.Equal(t, exitAgrees, r.status, r.output)
	assert.Equal(t, uuid0, m.loaded)
	report := r.read(t, reportFile)
	findings := r.read(t, "findings.csv")
	for _, want := range []string{
		`\*\*PASS on a stand-in library, not on hardware\.`,
		`\| hw.temperature{core} \| 31 \| 31 \| 59 \| 59 \|`,
		`\| device_health.gpu.activity{sm} \| 0.95 \| 0.95 \| 0.5 to 1: `,
		`\| hw.gpu.io{receive} \| \d+ \| [.\d]+ B/s \| 314572800 B/s: `,
		`- hw.gpu.utilization{decoder} \(GPU 0\)`,
		`- utilization: jpeg_util`,
		`\| quick \| unknown \| [\d.]+ s \| GPU 0 could not be tested: `,
		`\| idle \| GPU 0 \| [1-9]\d?\.\d \|`,
		`\| load \| nvmlDeviceGetFieldValues \| \d+ \| 0 \|`,
		`\| off \| [\d.]+ \([\d.]+ to [\d.]+\) \|`,
		`\| default interval \| .* \| [-+][\d.]+%.* \| [\d.]+% of a core.* \| [\d.]+ MiB \|`,
		`\| every 125ms \| .* ms per collection \|`,
	} {
		assert.Regexp(t, want, report)
	}
	assert.NotContains(t, report, "sleeps")
	assert.Contains(t, findings, "idle,GPU 1 MIG 0,hw.gpu.memory.usage,agrees,1073741824,1073741824,")
	assert.Contains(t, findings, "idle,GPU 1 MIG 0,hw.temperature{core},agrees,31,31,")
	if host.Root("/").InHostPIDNamespace() {
		assert.Regexp(t, `load,GPU 0,`+smi.ProcessMemory+`{\d+},agrees,805306368,`, findings)
	}
	assert.NoDirExists(t, fmt.Sprint("/proc/", m.gpus[0].PID), "the load is still running")

	require.NoError(t, fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.NotRegexp(t, "5d5ba0d6|9a1c44e0|c6d4f1ef|1654123004567|165000000000\\d|someone|cuda-load", r.read(t, name), name)
		}
		return err
	}))
	log, err := smi.Parse([]byte(r.read(t, "nvidia-smi/load-1.xml")))
	require.NoError(t, err)
	assert.Contains(t, r.read(t, "collector/load-1.jsonl"), log.GPUs[0].UUID())
}

func testMismatch(t *testing.T, u *unpackedBundle) {
	m := u.newMachine(t, "0 Field/190 650000", "1 GetClockInfo/2 !3", "1 Field/83 5",
		fmt.Sprint(nvmltest.Instance(1, 0), " GetMemoryInfo_v2 ", 10<<30, 2<<30, 9<<30, 0))
	r := m.check("--gpu", "1")
	require.Equal(t, exitMismatch, r.status, r.output)
	assert.Equal(t, instanceID, m.loaded)
	report := r.read(t, reportFile)
	for _, want := range []string{
		"**FAIL on a stand-in library", "Mismatches: 9.",
		"| idle | GPU 0 | device_health.power.limit | 650 | 700 |",
		"| load | GPU 1 | device_health.gpu.clock{memory} | absent | 2619000000 |",
		"| load | GPU 1 MIG 0 | hw.gpu.memory.usage | 2147483648 | 1073741824 |",
		"| load | GPU 1 | hw.energy{gpu} | 0 W | 632 W |",
	} {
		assert.Contains(t, report, want)
	}
	assert.Contains(t, r.output, "device_health.power.limit is 650, expected 700")
}

func testDeviceTestFails(t *testing.T, u *unpackedBundle) {
	m := u.newMachine(t)
	// Only the full test launches this many kernels on its later blocks.
	gpu := opencltest.Shimmed{Properties: opencltest.NVIDIA("Simulated H100", uuid0), Fault: opencltest.FlipMemory, After: 14}
	m.env = opencltest.NewShim(t, gpu).Env
	r := m.check("--", "false")
	require.Equal(t, exitMismatch, r.status, r.output)
	assert.Contains(t, r.output, "Device test: failed.")
	assert.Regexp(t, `\| quick \| passed \| .* GFLOP/s.* 0\.1 GiB tested \|\n\| full \| failed \| .* wrong bits`, r.read(t, reportFile))
}

func testBusyGPUsAreNotLoaded(t *testing.T, u *unpackedBundle) {
	m := u.newMachine(t, "* GetFieldValues !delay 20")
	m.addProcess(0, os.Getpid())
	m.addProcess(1, os.Getpid())
	r := m.check()
	require.Equal(t, exitAgrees, r.status, r.output)
	assert.Empty(t, m.loaded)
	for _, want := range []string{"GPU 0 is in use: it has processes", "--share", "Nothing was checked under load", "nvmlDeviceGetFieldValues sleeps"} {
		assert.Contains(t, r.output, want)
		assert.Contains(t, r.read(t, reportFile), want)
	}
}

func testLoadExitsEarly(t *testing.T, u *unpackedBundle) {
	m := u.newMachine(t)
	m.addProcess(0, os.Getpid())
	r := m.check("--share", "--gpu", "0", "--progress", `^step \d`, "--", "sh", "-c", `echo "loading $CUDA_VISIBLE_DEVICES"; exit 3`)
	require.Equal(t, exitIncomplete, r.status, r.output)
	assert.Contains(t, r.output, "the load exited early with exit status 3: loading "+uuid0)
	assert.Regexp(t, `(?s)UNFINISHED.*hw.temperature{core} \| 59 `, r.read(t, reportFile))
}

func testStartErrors(t *testing.T, u *unpackedBundle) {
	m := u.newMachine(t)
	assertFails := func(reason string, arguments ...string) {
		r := m.check(arguments...)
		assert.Equal(t, exitIncomplete, r.status, r.output)
		assert.Contains(t, r.output, reason)
	}
	assertFails("--gpu 5 is not a GPU", "--gpu", "5")
	assertFails("--window is 0s", "--window", "0")
	assertFails("set --out to a new directory", "--out", ".")
	require.NoError(t, m.driver.Install(nil))
	assertFails("NVML cannot be loaded")
	require.NoError(t, os.WriteFile(m.path("nvidia-smi"), []byte("#!/bin/sh\necho 'No devices were found'; exit 6\n"), 0o600))
	assertFails("nvidia-smi failed with exit status 6: No devices were found")
}
