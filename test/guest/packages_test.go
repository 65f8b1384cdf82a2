//go:build linux

package guest

import (
	"github.com/stretchr/testify/assert"
)

// findInstalled lists what any kind of installation has put on the host, apart from the state and the configuration.
const findInstalled = `find /usr /etc/systemd -name '*devicehealth*'`

// checkPackageRuns checks that the service runs a version of the package, with the operator's configuration.
func (m *machine) checkPackageRuns(version string) {
	m.t.Helper()
	executable := "/proc/" + m.property("devicehealth", "MainPID") + "/exe"
	assert.Equal(m.t, "/usr/bin/otelcol-devicehealth\n", m.run("readlink "+executable))
	assert.Equal(m.t, "devicehealth version "+version+"\n", m.run("/usr/local/bin/devicehealth --version"), "the old path still works")
	assert.Equal(m.t, "enabled", m.property("devicehealth", "UnitFileState"))
	assert.Contains(m.t, m.run("cat "+configFile), operatorsEdit)
	assert.Equal(m.t, "600\n", m.run("stat -c %a /etc/devicehealth/environment"))
}

func testDebInstall(m *machine) {
	m.run("dpkg --install " + artifact(oldVersion) + ".deb")
	m.checkPackageRuns(oldVersion)
	m.awaitLatchedFault()
}

func testDebUpgrade(m *machine) {
	assert.NotContains(m.t, m.run("dpkg --install "+artifact(newVersion)+".deb"), "downgrading")
	m.checkPackageRuns(newVersion)
	m.awaitLatchedFault()
}

func testDebRemoval(m *machine) {
	m.run("rm -r /etc/systemd/system/devicehealth.service.d; dpkg --remove devicehealth")
	m.fail("pgrep otelcol")
	assert.Empty(m.t, m.run(findInstalled))
	assert.Contains(m.t, m.run("cat "+configFile), operatorsEdit)
	assert.NotEmpty(m.t, m.run("ls /var/lib/devicehealth/"))

	m.run("rm /etc/devicehealth/local.yaml /etc/devicehealth/trainer.yaml; dpkg --purge devicehealth")
	assert.Empty(m.t, m.run("find /etc /var/lib -name '*devicehealth*'"))

	assert.Contains(m.t, m.run("dpkg --install "+artifact(newVersion)+".deb"), "systemctl enable --now devicehealth")
	m.fail("systemctl is-active devicehealth")
	m.run("systemctl start devicehealth; dpkg --purge devicehealth")
}

func testRPM(m *machine) {
	// Debian's rpm does not know the packages that dpkg has installed.
	const upgrade = "rpm --upgrade --force-debian --nodeps "
	m.installArchive()
	m.run("systemctl enable --now devicehealth")
	testLatchedFault(m)
	for _, version := range []string{oldVersion, newVersion} {
		m.run(upgrade + artifact(version) + ".rpm")
		m.checkPackageRuns(version)
		m.awaitLatchedFault()
	}
	m.run("rpm --erase --force-debian devicehealth")
	m.fail("pgrep otelcol")
	assert.Empty(m.t, m.run(findInstalled))
	assert.Contains(m.t, m.run("cat "+configFile+".rpmsave"), operatorsEdit)
}
