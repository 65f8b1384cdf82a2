//go:build unix

package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/devicetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// standIn shows the files that are named like its second argument, and records every other command.
const standIn = `#!/bin/sh
cd "${0%/*}"
[ ! -e hang ] || exec /bin/sleep 600
if [ "$1" = show ]; then exec /bin/cat "$2"; fi
echo "$*" >>changes
`

const (
	xidReason    = "devicehealth: GPU 1 Xid 79 (GPU has fallen off the bus); action: reboot_node"
	driverReason = "devicehealth: GPU driver failed: driver_mismatch"
	drain        = "update NodeName=gpu01 State=DRAIN Reason="
	resume       = "update NodeName=gpu01 State=RESUME"
)

// gpus returns a host whose GPUs have these verdicts.
func gpus(faults ...device.Fault) *client.Devices {
	devices := &client.Devices{Backends: []client.Backend{{Present: true, Up: true}}}
	for i, fault := range faults {
		devices.Devices = append(devices.Devices, device.Snapshot{
			Identity: device.Identity{ID: fmt.Sprint("GPU-", i), Index: i}, Fault: fault,
			Message: map[device.State]string{device.StateDegraded: "NVLink down for 1m5s", device.StateFailed: "Xid 79 (GPU has fallen off the bus) for 3s"}[fault.State],
		})
	}
	return devices
}

func withBackend(b client.Backend) *client.Devices {
	return &client.Devices{Backends: []client.Backend{b}}
}

var (
	ok         = device.Fault{State: device.StateOK}
	healthy    = gpus(ok, ok)
	failed     = gpus(ok, device.Fault{State: device.StateFailed, Action: device.ActionRebootNode})
	mismatched = withBackend(client.Backend{Present: true, Problem: device.ReasonDriverMismatch})
	blind      = withBackend(client.Backend{Present: true, Problem: device.ReasonDriverAbsent, Cards: 2, ModuleLoaded: true})
	paused     = withBackend(client.Backend{Present: true, Problem: device.ReasonPaused})
	starting   = withBackend(client.Backend{Starting: true})
)

type fixture struct {
	*Hook
	t   *testing.T
	dir string
}

// newFixture has no collector if collector is nil. If direct is nil, a direct read fails the test.
func newFixture(t *testing.T, collector, direct *client.Devices) *fixture {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	show := func(line string) { t.Log(line) }
	f := &fixture{t: t, dir: dir, Hook: &Hook{
		Node: "gpu01", JobID: "7", Timeout: 10 * time.Minute, LockFile: filepath.Join(dir, "lock"), Print: show, Log: show,
		AskCollector: func(context.Context) (client.Devices, error) {
			if collector == nil {
				return client.Devices{}, errors.New("no collector answers")
			}
			return *collector, nil
		},
		ReadDirectly: func(context.Context, time.Duration) client.Devices {
			if !assert.NotNil(t, direct, "the devices were read directly") {
				return client.Devices{}
			}
			return *direct
		},
	}}
	f.write("scontrol", standIn)
	f.write("job", "JobId=7 JobName=train\n")
	f.setNode("IDLE", "")
	return f
}

func (f *fixture) write(name, content string) {
	assert.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o700))
}

func (f *fixture) setNode(state, reason string) {
	text := "NodeName=gpu01 Arch=x86_64\n   Gres=gpu:2(S:0)\n   State=" + state + " ThreadsPerCore=1\n   NextState=RESUME\n"
	if reason != "" {
		text += "   Reason=" + reason + " [root@2026-01-02T12:00:00]\n"
	}
	f.write("node", text)
}

func (f *fixture) changes() string { return host.ReadText(f.dir, "changes") }

func (f *fixture) setTest(outcome devicetest.Outcome, meanwhile func()) {
	f.Test = func(context.Context, *client.Devices, bool) *devicetest.Report {
		meanwhile()
		return &devicetest.Report{Outcome: outcome, Reason: "GPU 0 \"is\nodd\""}
	}
}

func TestWhatAHookChanges(t *testing.T) {
	for name, c := range map[string]struct {
		kind              Kind
		state, reason     string
		collector, direct *client.Devices
		want              string
		status            int
	}{
		"fit":                    {kind: Prolog, state: "MIXED", collector: healthy},
		"failed":                 {state: "IDLE", collector: failed, want: drain + xidReason},
		"failed after a job":     {kind: Epilog, state: "IDLE+COMPLETING", collector: failed, want: drain + xidReason},
		"failed before a job":    {kind: Prolog, state: "MIXED", collector: failed, want: drain + xidReason + "\nrequeue 7", status: 1},
		"still failed":           {state: "IDLE+DRAIN", reason: xidReason, collector: failed},
		"still mismatched":       {state: "IDLE+DRAIN", reason: driverReason, collector: mismatched},
		"a worse fault":          {state: "IDLE+DRAIN", reason: driverReason, collector: failed, want: drain + xidReason},
		"the driver is reloaded": {state: "IDLE+DRAIN", reason: xidReason, direct: mismatched},
		"the worst is named": {
			state: "IDLE", collector: gpus(device.Fault{State: device.StateDegraded}, failed.Devices[1].Fault), want: drain + xidReason + " (and 1 more)",
		},
		"repaired":            {state: "MIXED+DRAIN+RESERVED", reason: xidReason + " : reboot issued", collector: healthy, want: resume},
		"too few GPUs":        {state: "IDLE", collector: gpus(ok), direct: gpus(ok), want: drain + "devicehealth: GPU missing: 2 expected, 1 found"},
		"a GPU is excluded":   {state: "IDLE", collector: gpus(ok), direct: healthy},
		"mismatch":            {state: "IDLE", collector: mismatched, direct: starting, want: drain + driverReason},
		"a container's fault": {state: "IDLE", collector: mismatched, direct: healthy},

		"paused":             {kind: Prolog, state: "MIXED", collector: paused},
		"starting":           {kind: Prolog, state: "MIXED", collector: starting},
		"paused, drained":    {state: "IDLE+DRAIN", reason: driverReason, collector: paused},
		"starting, drained":  {state: "IDLE+DRAIN", reason: driverReason, collector: starting},
		"stopped":            {state: "IDLE", direct: failed, want: drain + xidReason},
		"blind":              {state: "IDLE", collector: blind, direct: failed, want: drain + xidReason},
		"root is blind too":  {state: "IDLE", collector: blind, direct: blind, want: drain + "devicehealth: GPU driver failed: driver_absent"},
		"may be latched":     {state: "IDLE+DRAIN", reason: xidReason, direct: healthy},
		"latched, and blind": {state: "IDLE+DRAIN", reason: xidReason, collector: blind, direct: healthy},
		"driver repaired":    {state: "IDLE+DRAIN", reason: driverReason, direct: healthy, want: resume},

		"another's drain, fit":        {state: "IDLE+DRAIN", reason: "see devicehealth: ticket 5", collector: healthy},
		"another's drain is not read": {state: "IDLE+DRAIN", reason: "NHC: /scratch is full"},
		"another's drain, a job":      {kind: Prolog, state: "MIXED+DRAIN", reason: "new fans", collector: failed, want: "requeue 7", status: 1},
		"down":                        {state: "DOWN+DRAIN", reason: xidReason, collector: healthy},
		"reboot requested":            {kind: Prolog, state: "MIXED+DRAIN+REBOOT_REQUESTED", reason: xidReason, collector: healthy},
		"maintenance":                 {state: "IDLE+DRAIN+MAINTENANCE+RESERVED", reason: xidReason, collector: healthy},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.collector, c.direct)
			f.Kind = c.kind
			f.setNode(c.state, c.reason)
			f.DryRun = true
			assert.Zero(t, f.Run(t.Context()))
			assert.Empty(t, f.changes())
			f.DryRun = false
			assert.Equal(t, c.status, f.Run(t.Context()))
			assert.Equal(t, c.want, f.changes())
		})
	}
}

func TestANodeWithNoGPUIsResumedUnlessItHadOne(t *testing.T) {
	for reason, want := range map[string]string{"devicehealth: port mlx5_0:1 Port down": resume, xidReason: ""} {
		f := newFixture(t, gpus(), gpus())
		f.GPUs = new(0)
		f.setNode("IDLE+DRAIN", reason)
		f.setTest(devicetest.Unknown, func() {})
		f.Run(t.Context())
		assert.Equal(t, want, f.changes())
	}
}

func TestOnlyAPassedTestResumes(t *testing.T) {
	const untested = xidReason + untestedNote + "GPU 0 'is?odd'"
	for name, c := range map[string]struct {
		outcome             devicetest.Outcome
		state, reason, want string
	}{
		"passed":              {devicetest.Passed, "IDLE+DRAIN", untested, resume},
		"failed":              {devicetest.Failed, "IDLE+DRAIN", xidReason, drain + "devicehealth: GPU 0 'is?odd'"},
		"could not run":       {devicetest.Unknown, "IDLE+DRAIN", xidReason, drain + untested},
		"could not run again": {devicetest.Unknown, "IDLE+DRAIN", untested, ""},
		"jobs are running":    {devicetest.Failed, "MIXED+DRAIN", xidReason, ""},
		"in service":          {devicetest.Failed, "IDLE", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, healthy, nil)
			f.setNode(c.state, c.reason)
			f.setTest(c.outcome, func() {})
			assert.Zero(t, f.Run(t.Context()))
			assert.Equal(t, c.want, f.changes())
		})
	}
}

func TestWhatHappensDuringATestCounts(t *testing.T) {
	for _, outcome := range devicetest.OutcomeValues() {
		f := newFixture(t, healthy, nil)
		f.setNode("IDLE+DRAIN", xidReason)
		f.setTest(outcome, func() { f.setNode("IDLE+DRAIN", "new fans") })
		f.Run(t.Context())
		assert.Empty(t, f.changes(), "an administrator has drained the node, and the test's outcome is %v", outcome)
	}

	devices := *healthy
	f := newFixture(t, &devices, nil)
	f.setNode("IDLE+DRAIN", driverReason)
	f.setTest(devicetest.Passed, func() { devices = *failed })
	f.Run(t.Context())
	assert.Equal(t, drain+xidReason, f.changes())
}

func TestOnlyOneRunTests(t *testing.T) {
	f := newFixture(t, healthy, nil)
	f.setNode("IDLE+DRAIN", xidReason)
	tests := 0
	f.setTest(devicetest.Passed, func() {
		if tests++; tests == 1 {
			f.Run(t.Context())
		}
	})
	f.Run(t.Context())
	assert.Equal(t, 1, tests)
	assert.Equal(t, resume, f.changes())
}

func TestOnlyOneTaskOfAnArrayIsRequeued(t *testing.T) {
	f := newFixture(t, failed, nil)
	f.Kind = Prolog
	f.write("job", "JobId=8 ArrayJobId=7 ArrayTaskId=1 JobName=a\n\nJobId=7 ArrayJobId=7 ArrayTaskId=2 JobName=a\n")
	f.Run(t.Context())
	assert.Equal(t, drain+xidReason+"\nrequeue 7_2", f.changes())
}

func TestWithoutScontrolOnlyAnUnfitNodeFailsAProlog(t *testing.T) {
	for _, c := range []struct {
		kind    Kind
		devices *client.Devices
		status  int
	}{{HealthCheck, healthy, 1}, {Prolog, healthy, 0}, {Prolog, failed, 1}, {Epilog, failed, 0}} {
		f := newFixture(t, c.devices, nil)
		f.Kind = c.kind
		require.NoError(t, os.Remove(filepath.Join(f.dir, "scontrol")))
		var logged string
		f.Log = func(line string) { logged += line }
		assert.Equal(t, c.status, f.Run(t.Context()))
		assert.Contains(t, logged, "add its directory to PATH")
	}
}

func TestARunEndsWhateverHangs(t *testing.T) {
	f := newFixture(t, nil, nil)
	f.Timeout = 100 * time.Millisecond
	f.write("hang", "")
	f.AskCollector = func(ctx context.Context) (client.Devices, error) {
		<-ctx.Done()
		return client.Devices{}, ctx.Err()
	}
	f.ReadDirectly = func(context.Context, time.Duration) client.Devices { select {} }
	assert.Equal(t, 1, f.Run(t.Context()))
}

func TestGPUsInGres(t *testing.T) {
	for gres, want := range map[string]int{
		"(null)": 0, "gpu:4": 4, "gpu:3090:2(S:0,2),gpu:a100_1g.10gb:7(S:1),shard:64,mps:400": 9, "fpga:1,gpu:no_consume:1": 1, "vgpu:8": 0,
	} {
		n, err := parseNode("NodeName=a\n Gres=" + gres + "\n State=IDLE")
		require.NoError(t, err)
		assert.Equal(t, want, n.gpus, gres)
	}
	assert.Len(t, reasonOf(strings.Repeat("x", 1000)), maxReasonLength)
}
