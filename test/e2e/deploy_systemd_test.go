//go:build linux

package e2e

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestUnitIsValidAndHardened(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir() + "/with space"
	succeed(t, makeInstall("PREFIX="+prefix))
	units := prefix + "/lib/systemd/system"
	verify := func(maxExposure string) {
		// An unknown key causes only a warning, so check the output as well as the exit status.
		assert.NotContains(t, succeed(t, installed(t, "systemd-analyze", "verify", "--man=no", units+"/devicehealth.service")), "devicehealth")
		succeed(t, installed(t, "systemd-analyze", "security", "--offline=true", "--threshold="+maxExposure, units+"/devicehealth.service"))
	}
	verify("30")
	telemetrytest.Tree(t, units, map[string]string{"devicehealth.service.d/actions.conf": textOf(t, prefix, "share/devicehealth/actions.conf")})
	verify("40")
}

// These settings improve the rating from systemd-analyze, but on a real host they hide devices or
// processes from the collector. No other test would detect that.
func TestUnitDoesNotHideDevicesOrProcesses(t *testing.T) {
	t.Parallel()
	assert.NotRegexp(t, `(?m)^(PrivateDevices|DevicePolicy|DeviceAllow|ProtectClock|ProtectKernelLogs|ProtectProc|ProcSubset|PrivateUsers)=`,
		textOf(t, repository, "deploy/systemd/devicehealth.service"))
}

func TestUnitLetsARestartedWorkloadOutliveTheCollector(t *testing.T) {
	t.Parallel()
	unit := textOf(t, repository, "deploy/systemd/devicehealth.service")
	assert.Regexp(t, `(?m)^KillMode=process$`, unit)
	assert.Regexp(t, `(?ms)^SystemCallFilter=~@privileged$.*^SystemCallFilter=capset$`, unit, "a later line overrides an earlier one")
}

func TestUnitValidatesBeforeItReloads(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	succeed(t, makeInstall("PREFIX="+prefix))
	setting := func(file, key string) string {
		match := regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(textOf(t, prefix, file))
		require.NotNil(t, match, key)
		return match[1]
	}
	// The shell splits this line as systemd does.
	reload := setting("lib/systemd/system/devicehealth.service", "ExecReload")
	optionsWithRestart := "OPTIONS=--config " + repository + "/examples/systemd/receiver.yaml"

	succeed(t, exec.Command("sh", "-c", reload))
	output := succeed(t, exec.Command("sh", "-c", "! "+reload), optionsWithRestart, "TRAINER_USER=0")
	assert.Contains(t, output, "receiver.device_health.actions")
	succeed(t, exec.Command("sh", "-c", reload), optionsWithRestart, "TRAINER_USER=0", setting("share/devicehealth/actions.conf", "Environment"))
}
