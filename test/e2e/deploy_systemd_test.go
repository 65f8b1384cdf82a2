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
	succeed(t, installation("PREFIX="+prefix))
	units := prefix + "/lib/systemd/system"
	check := func(threshold string) {
		// A key that systemd does not know is only a warning.
		assert.NotContains(t, succeed(t, installed(t, "systemd-analyze", "verify", "--man=no", units+"/devicehealth.service")), "devicehealth")
		succeed(t, installed(t, "systemd-analyze", "security", "--offline=true", "--threshold="+threshold, units+"/devicehealth.service"))
	}
	check("30")
	telemetrytest.Tree(t, units, map[string]string{"devicehealth.service.d/actions.conf": textOf(t, prefix, "share/devicehealth/actions.conf")})
	check("40")
}

// These raise the score of systemd-analyze, and nothing here would show what they cost on a real host.
func TestUnitLeavesTheDevicesAndProcessesInSight(t *testing.T) {
	t.Parallel()
	assert.NotRegexp(t, `(?m)^(PrivateDevices|DevicePolicy|DeviceAllow|ProtectClock|ProtectKernelLogs|ProtectProc|ProcSubset|PrivateUsers)=`,
		textOf(t, repository, "deploy/systemd/devicehealth.service"))
}

func TestUnitValidatesBeforeItReloads(t *testing.T) {
	t.Parallel()
	prefix := t.TempDir()
	succeed(t, installation("PREFIX="+prefix))
	setting := func(file, key string) string {
		match := regexp.MustCompile(`(?m)^` + key + `=(.*)`).FindStringSubmatch(textOf(t, prefix, file))
		require.NotNil(t, match, key)
		return match[1]
	}
	// The shell splits this line as systemd does.
	reload := setting("lib/systemd/system/devicehealth.service", "ExecReload")
	restarting := "OPTIONS=--config " + repository + "/examples/systemd/receiver.yaml"

	succeed(t, exec.Command("sh", "-c", reload))
	refusal := succeed(t, exec.Command("sh", "-c", "! "+reload), restarting, "TRAINER_USER=0")
	assert.Contains(t, refusal, "receiver.device_health.actions")
	succeed(t, exec.Command("sh", "-c", reload), restarting, "TRAINER_USER=0", setting("share/devicehealth/actions.conf", "Environment"))
}
