//go:build linux

package guest

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestService follows one host from its installation to the removal of the packages.
func TestService(t *testing.T) {
	m := bootWithGPUs(t)
	m.step("install", testInstall)
	m.step("reload just after a start", testReloadAfterStart)
	m.step("bad configuration", testBadConfiguration)
	m.step("latched fault", testLatchedFault)
	m.step("deb replaces the installation", testDebInstall)
	m.step("deb upgrade", testDebUpgrade)
	m.step("restarted service", testRestartedService)
	m.step("OOM kill", testOOMKill)
	m.step("reboot", testReboot)
	m.step("deb removal", testDebRemoval)
	m.step("rpm", testRPM)
}

const (
	oldVersion, newVersion = "1.0.0-rc.1", "1.0.0"
	configFile             = "/etc/devicehealth/config.yaml"
	localFile              = "/etc/devicehealth/local.yaml"
	operatorsEdit          = "# edited by the operator"
)

// artifact returns the guest's path of an archive or a package, without its extension.
func artifact(version string) string { return "/share/dist/devicehealth_" + version + "_linux_amd64" }

// property returns a property of a systemd unit.
func (m *machine) property(unit, name string) string {
	return strings.TrimSpace(m.run("systemctl show --value -p " + name + " " + unit))
}

// fail is like run, for a script that must fail.
func (m *machine) fail(script string) string {
	m.t.Helper()
	output, ok := m.try(script)
	require.False(m.t, ok, "%s\n%s", script, output)
	return output
}

// configure writes the file that holds the operator's own settings of the receiver.
func (m *machine) configure(settings string) {
	m.write("local.yaml", "receivers:\n  device_health:\n    collection_interval: 2s\n"+settings+"\n")
	m.run("install -m 644 /share/local.yaml " + localFile)
}

// installArchive installs with install.sh, edits the configuration, and does not start the service.
func (m *machine) installArchive() {
	m.run(fmt.Sprintf(`cd /tmp; tar -xzf %s.tar.gz; devicehealth_*/deploy/install.sh; rm -r devicehealth_*
		echo '%s' >>%s
		printf '%%s\n' LD_LIBRARY_PATH=/share METRICS_EXPORTER=prometheus EVENTS_EXPORTER=debug 'OPTIONS=--config %s' >>/etc/devicehealth/environment
		systemctl daemon-reload`, artifact(oldVersion), operatorsEdit, configFile, localFile))
	m.configure("")
}

func testInstall(m *machine) {
	for _, version := range []string{oldVersion, newVersion} {
		output, err := exec.Command("make", "-C", "../..", "dist", "PLATFORMS=linux/amd64", "VERSION="+version, "DIST_DIR="+m.share+"/dist").CombinedOutput()
		require.NoError(m.t, err, "%s", output)
	}
	m.installArchive()
	assert.Contains(m.t, m.fail(cli+"doctor"), "installed, but it is down: it was stopped, or never started")

	m.run("systemctl enable --now devicehealth; test -S /run/devicehealth/api.sock")
	m.until(asUser + " devicehealth check --socket /run/devicehealth/api.sock")
	assert.Regexp(m.t, `(?s)from the collector.*cuda +up.*kernel_log +up`, m.run(asUser+" devicehealth doctor"))
	m.until("curl -s localhost:9464/metrics | grep -q GPU-simulated-2")
}

func testReloadAfterStart(m *machine) {
	pids := strings.Fields(m.run(`for i in 1 2 3 4; do
			systemctl restart devicehealth
			systemctl show --value -p MainPID devicehealth
			systemctl reload devicehealth
			systemctl show --value -p MainPID devicehealth
		done`))
	for pair := range slices.Chunk(pids, 2) {
		assert.Equal(m.t, pair[0], pair[1])
	}
	m.configure("    host_name: renamed")
	m.run("systemctl reload devicehealth")
	m.until("curl -s localhost:9464/metrics | grep -q renamed")
}

func testBadConfiguration(m *machine) {
	// failWith checks that an action fails, and logs its cause.
	failWith := func(action, cause string) {
		m.run("journalctl --sync; journalctl -q -n 0 --cursor-file /tmp/cursor")
		m.fail("systemctl " + action + " devicehealth")
		m.until(fmt.Sprintf("cp /tmp/cursor /tmp/copy && journalctl --cursor-file /tmp/copy | grep -q '%s'", cause))
	}
	for settings, cause := range map[string]string{
		"    no_such_key: 1": "invalid keys: no_such_key",
		"\thost_name: a":     "local.yaml, line 4: a tab",
	} {
		m.configure(settings)
		pid := m.property("devicehealth", "MainPID")
		failWith("reload", cause)
		assert.Equal(m.t, pid, m.property("devicehealth", "MainPID"), "the collector keeps its configuration")
		failWith("restart", cause)
		assert.Contains(m.t, m.fail(cli+"doctor"), "installed, but it is down: the collector has failed")
		m.configure("")
		m.until("systemctl is-active devicehealth")
	}

	// This configuration is valid, and fails only when the collector starts it.
	m.configure("    api: {endpoint: /usr/api.sock}")
	failWith("reload", "read-only file system")
	failWith("restart", "read-only file system")
	m.configure("")
	m.run("systemctl restart devicehealth")
}

// awaitLatchedFault waits until the collector reports the fault that testLatchedFault caused.
func (m *machine) awaitLatchedFault() {
	m.until("devicehealth check --socket /run/devicehealth/api.sock --device 1 | grep -q '^unfit.*Xid 119'")
}

func testLatchedFault(m *machine) {
	m.until("devicehealth check")
	m.run("sed -i '$a 1 Xid 119' /share/scenario")
	m.awaitLatchedFault()
	// From here on, only the collector's stored state has the fault.
	m.run("sed -i '/Xid 119/d' /share/scenario; systemctl restart devicehealth")
	m.awaitLatchedFault()
}

func testReboot(m *machine) {
	m.awaitTrainer()
	m.awaitLatchedFault()
	const faults = "devicehealth events --json | grep -c watchdog.fault"
	before := m.run(faults)
	m.reboot()
	m.until("devicehealth check --socket /run/devicehealth/api.sock --device 1")
	m.awaitTrainer()
	assert.Contains(m.t, m.run("devicehealth events --device 1"), "Xid 119", "a reboot clears the fault, and keeps the history")
	assert.Equal(m.t, before, m.run(faults), "a shutdown is not a crash of the trainer")
}
