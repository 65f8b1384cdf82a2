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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const hang = "exec sleep 600"

var halfBusy = m1(node{"Device Utilization %": 50})

func TestIoregThatFailsIsANamedOutage(t *testing.T) {
	for script, problem := range map[string]string{
		`printf 'no \033[2Jregistry' >&2; exit 3`: `ioreg failed (exit status 3) and said "no \x1b[2Jregistry"`,
		"echo '(words)'":                `ioreg printed no list of devices, but "(words)"`,
		"head -c 300 accelerators.out":  "ioreg printed no list of devices: ",
		"echo '<plist><true/></plist>'": "ioreg printed no list of devices: ",
		"exec cat /dev/zero":            "ioreg printed without end",
	} {
		t.Run(problem, func(t *testing.T) {
			m := newMac(t, halfBusy)
			p := m.start()
			p.AwaitState(m1ID, "ok")
			m.write("accelerators", script)
			d := p.AwaitState(m1ID, "unknown")
			assert.Equal(t, "none,not_read", d.Verdict())
			assert.Empty(t, sensorValues(d))
			p.AwaitValue(telemetrytest.Host, up, 0)
			assert.Contains(t, p.problems(), problem)

			m.list("accelerators", halfBusy)
			p.AwaitValue(m1ID, score, 0.975)
			p.AwaitValue(telemetrytest.Host, up, 1)
		})
	}
}

func TestIoregThatHangsIsAnUnresponsiveGPU(t *testing.T) {
	m := newMac(t, halfBusy)
	m.settings.Timeout, m.health.SilentAfter = 500*time.Millisecond, 1400*time.Millisecond
	p := m.start()
	p.AwaitState(m1ID, "ok")
	m.write("accelerators", hang)
	d := p.AwaitValue(m1ID, "device_health.verdict{none,unresponsive}", 1)
	assert.Equal(t, "offline degraded", d.Status()+" "+d.State())
	assert.Equal(t, "inspect,silent", p.AwaitState(m1ID, "failed").Verdict())
	assert.Contains(t, p.problems(), "ioreg did not answer in 500ms")
	m.list("accelerators", halfBusy)
	p.AwaitState(m1ID, "ok")
}

func TestNotifyutilThatFailsCostsOnlyThePressure(t *testing.T) {
	for script, problem := range map[string]string{
		"echo " + pressureKey + ": Failed with code 9": `notifyutil printed "` + pressureKey + `: Failed with code 9"`,
		"echo " + pressureKey + " 1 error":             "notifyutil printed",
		"true":                                         "notifyutil printed nothing",
		"exit 1":                                       "notifyutil failed (exit status 1) and said nothing",
		hang:                                           "notifyutil did not answer in 500ms",
	} {
		t.Run(problem, func(t *testing.T) {
			m := newMac(t, halfBusy)
			if m.write("pressure", script); script == hang {
				m.settings.Timeout = 500 * time.Millisecond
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

func TestMissingCommandIsNamed(t *testing.T) {
	m := newMac(t)
	m.settings.Named = false
	require.NoError(t, os.Remove(filepath.Join(m.dir, "ioreg")))
	report := m.backend().read(t.Context())
	assert.Equal(t, backend.Down, report.Presence)
	assert.Contains(t, report.Problem.Detail, "ioreg: no such file or directory")
}

func TestTroubleWithThePCITreeDoesNotChangeAnID(t *testing.T) {
	m := newMac(t, accelerator("AMDCard", 1, node{}))
	b := m.backend()
	m.write("pci", "exit 1")
	assert.Empty(t, b.read(t.Context()).Devices)
	m.list("pci", pciDevice("3:0:0", "Radeon", 1))
	assert.Equal(t, "0000:03:00.0", b.read(t.Context()).Devices[0].ID)

	m.write("pci", "echo garbage")
	m.list("accelerators", accelerator("AMDCard", 1, node{}), accelerator("AMDCard", 2, node{}))
	devices := b.read(t.Context()).Devices
	require.Len(t, devices, 2)
	assert.Equal(t, []string{"0000:03:00.0", "metal-amdcard"}, []string{devices[0].ID, devices[1].ID})
}

func TestMacWithNoGPU(t *testing.T) {
	m := newMac(t)
	named := m.backend().read(t.Context())
	assert.Equal(t, backend.Down, named.Presence)
	assert.Contains(t, named.Problem.Detail, "macOS lists no GPU")

	m.settings.Named = false
	b := m.backend()
	for range 3 {
		assert.Equal(t, backend.Report{Complete: true}, b.read(t.Context()))
	}
	assert.Len(t, m.asked("accelerators"), 2, "it is not searched at every collection")
}

func TestShutdownEndsACommandThatHangs(t *testing.T) {
	m := newMac(t)
	m.settings.Timeout = time.Hour
	m.write("accelerators", hang)
	ctx, cancel := context.WithCancel(t.Context())
	due, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		m.backend().Run(ctx, due, nil) // A report would panic.
	}()
	due <- struct{}{}
	require.Eventually(t, func() bool { return len(m.asked("accelerators"))+len(m.asked("pressure")) == 2 }, telemetrytest.Patience, time.Millisecond)
	cancel()
	<-stopped
	require.Eventually(t, func() bool {
		_, err := os.Stat("/proc/" + m.asked("accelerators")[0])
		return os.IsNotExist(err)
	}, telemetrytest.Patience, time.Millisecond)
}

func TestCommandThatOutlivesItsKillIsNotJoinedByMore(t *testing.T) {
	m := newMac(t, halfBusy)
	m.settings.Timeout = 50 * time.Millisecond
	b := m.backend()
	// No test can trap a process in a driver, so this stands for one that is.
	b.registry.ioreg.turn <- struct{}{}
	assert.Contains(t, b.read(t.Context()).Problem.Detail, "ioreg did not answer")
	assert.Empty(t, m.asked("accelerators"))
}
