package metal

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const hang = "exec sleep 600"

var halfBusy = m1(node{"Device Utilization %": 50})

func TestIoregFailureIsReportedWithItsCause(t *testing.T) {
	for script, problem := range map[string]string{
		`printf 'no \033[2Jregistry' >&2; exit 3`: `ioreg failed (exit status 3) and printed "no \x1b[2Jregistry"`,
		"echo '(words)'":                `ioreg printed no list of devices, but "(words)"`,
		"head -c 300 accelerators.out":  "ioreg printed no list of devices: ",
		"echo '<plist><true/></plist>'": "ioreg printed no list of devices: ",
		"exec cat /dev/zero":            "ioreg printed too much output",
	} {
		t.Run(problem, func(t *testing.T) {
			m := newFakeMac(t, halfBusy)
			p := m.start()
			p.AwaitState(m1ID, "ok")
			m.write("accelerators", script)
			d := p.AwaitState(m1ID, "unknown")
			assert.Equal(t, "none,not_read", d.Verdict())
			assert.Empty(t, sensorValues(d))
			p.AwaitValue(telemetrytest.Host, up, 0)
			assert.Contains(t, p.problems(), problem)

			m.setNodes("accelerators", halfBusy)
			p.AwaitValue(m1ID, score, 0.975)
			p.AwaitValue(telemetrytest.Host, up, 1)
		})
	}
}

func TestIoregHangMakesTheGPUUnresponsive(t *testing.T) {
	m := newFakeMac(t, halfBusy)
	m.timeout = 500 * time.Millisecond
	m.health.SilentAfter = 1400 * time.Millisecond
	p := m.start()
	p.AwaitState(m1ID, "ok")
	m.write("accelerators", hang)
	d := p.AwaitValue(m1ID, "device_health.verdict{none,unresponsive}", 1)
	assert.Equal(t, "offline degraded", d.Status()+" "+d.State())
	assert.Equal(t, "inspect,silent", p.AwaitState(m1ID, "failed").Verdict())
	assert.Contains(t, p.problems(), "ioreg did not answer in 500ms")
	m.setNodes("accelerators", halfBusy)
	p.AwaitState(m1ID, "ok")
}

func TestNotifyutilFailureAffectsOnlyTheThermalPressure(t *testing.T) {
	for script, problem := range map[string]string{
		"echo " + pressureKey + ": Failed with code 9": `notifyutil printed "` + pressureKey + `: Failed with code 9"`,
		"echo " + pressureKey + " 1 error":             "notifyutil printed",
		"true":                                         "notifyutil printed nothing",
		"exit 1":                                       "notifyutil failed (exit status 1) and printed nothing",
		hang:                                           "notifyutil did not answer in 500ms",
	} {
		t.Run(problem, func(t *testing.T) {
			m := newFakeMac(t, halfBusy)
			m.write("pressure", script)
			if script == hang {
				m.timeout = 500 * time.Millisecond
			}
			p := m.start()
			d := p.AwaitValue(m1ID, utilization, 0.5)
			assert.NotContains(t, d.Values, pressure)
			assert.NotContains(t, d.Values, throttled)
			p.AwaitValue(telemetrytest.Host, up, 0)
			assert.Contains(t, p.problems(), problem)
		})
	}
}

func TestErrorNamesTheMissingCommand(t *testing.T) {
	m := newFakeMac(t)
	require.NoError(t, os.Remove(filepath.Join(m.dir, "ioreg")))
	_, err := read(t, m.backend())
	assert.ErrorContains(t, err, "ioreg: no such file or directory")
}

func TestFailureToReadThePCITreeDoesNotChangeAnID(t *testing.T) {
	m := newFakeMac(t, accelerator("AMDCard", 1, node{}))
	b := m.backend()
	m.write("pci", "exit 1")
	_, err := read(t, b)
	require.Error(t, err)
	m.setNodes("pci", pciDevice("3:0:0", "Radeon", 1))
	devices, err := read(t, b)
	require.NoError(t, err)
	assert.Equal(t, "0000:03:00.0", devices[0].ID)

	m.write("pci", "echo garbage")
	m.setNodes("accelerators", accelerator("AMDCard", 1, node{}), accelerator("AMDCard", 2, node{}))
	devices, err = read(t, b)
	require.NoError(t, err)
	require.Len(t, devices, 2)
	assert.Equal(t, []string{"0000:03:00.0", "metal-amdcard"}, []string{devices[0].ID, devices[1].ID})
}

func TestMacWithNoGPUHasNoHardware(t *testing.T) {
	_, err := read(t, newFakeMac(t).backend())
	assert.Equal(t, &backend.Failure{Outage: noGPU, NoHardware: true}, err)
}

func TestShutdownEndsACommandThatHangs(t *testing.T) {
	m := newFakeMac(t)
	m.write("accelerators", hang)
	r := backendtest.Run(t, runner.Settings{Interval: time.Hour, Timeout: time.Hour}, &Description, m.backend())
	require.Eventually(t, func() bool { return len(m.commandPIDs("accelerators"))+len(m.commandPIDs("pressure")) == 2 }, telemetrytest.Timeout, time.Millisecond)
	r.Stop()
	assert.Zero(t, r.LastReport(), "a read that shutdown cancelled must not be reported")
	require.Eventually(t, func() bool {
		_, err := os.Stat("/proc/" + m.commandPIDs("accelerators")[0])
		return os.IsNotExist(err)
	}, telemetrytest.Timeout, time.Millisecond)
}

func TestCommandThatSurvivesItsKillIsNotStartedAgain(t *testing.T) {
	m := newFakeMac(t, halfBusy)
	b := m.backend()
	// A test cannot block a process in a driver, so mark the command as still running.
	b.registry.ioreg.running <- struct{}{}
	ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Millisecond, backend.DeadlineError{})
	defer cancel()
	_, err := b.Read(ctx, backendtest.NoProgress{})
	require.ErrorContains(t, err, "ioreg did not answer")
	assert.Empty(t, m.commandPIDs("accelerators"))
}
