//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// deviceTest is one run of devicehealth test.
type deviceTest struct {
	Level, Result, Details string
	Took                   time.Duration
}

// testDevice runs the quick test on the target, and then the full one if that has passed.
func (s *session) testDevice(ctx context.Context) {
	for _, level := range device.TestLevelStrings() {
		logf("Running the %s device test on %s.", level, s.target.Label)
		test := s.runDeviceTest(ctx, level)
		s.DeviceTests = append(s.DeviceTests, test)
		if test.Result != "passed" {
			s.warn("The %s device test did not pass: %s", level, test.Details)
			return
		}
	}
}

func (s *session) runDeviceTest(ctx context.Context, level string) deviceTest {
	began := time.Now()
	// With --local, no collector of this machine is told the result.
	output, exitErr := exec.CommandContext(ctx, filepath.Join(s.bundle, "devicehealth"), "test", "--local", "--json",
		"--level", level, "--device", s.target.ID, "--timeout", (2 * s.timeout).String()).Output()
	var report struct {
		Result, Reason string
		Devices        []struct {
			Speeds device.Speeds
			Tested float64 `json:"tested_memory"`
		}
	}
	if json.Unmarshal(output, &report) != nil {
		report.Result = "unknown"
		report.Reason = fmt.Sprint("devicehealth gave no result: ", exitErr)
	}
	test := deviceTest{Level: level, Result: report.Result, Details: report.Reason, Took: time.Since(began)}
	if test.Result == "passed" {
		d := report.Devices[0]
		test.Details = fmt.Sprintf("compute %.0f GFLOP/s, memory %.0f GB/s, host copy %.1f GB/s, %.1f GiB tested",
			d.Speeds.Compute/1e9, d.Speeds.Memory/1e9, d.Speeds.HostCopy/1e9, d.Tested/(1<<30))
	}
	return test
}

func (r *results) deviceTestResult() string {
	if len(r.DeviceTests) == 0 {
		return "not run"
	}
	return r.DeviceTests[len(r.DeviceTests)-1].Result
}
