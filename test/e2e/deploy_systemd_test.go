//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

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

// Most of these settings improve the rating from systemd-analyze, but on a real host they hide devices or
// processes from the collector. The last one hides the API socket from users.
func TestUnitDoesNotHideDevicesOrProcesses(t *testing.T) {
	t.Parallel()
	assert.NotRegexp(t, `(?m)^(PrivateDevices|DevicePolicy|DeviceAllow|ProtectClock|ProtectKernelLogs|ProtectProc|ProcSubset|PrivateUsers|RuntimeDirectoryPreserve)=`,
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
		match := regexp.MustCompile(`(?m)^` + key + `=([^-].*)`).FindStringSubmatch(textOf(t, prefix, file))
		require.NotNil(t, match, key)
		return match[1]
	}
	// The shell splits this line as systemd does. It is the first line whose failure is not ignored.
	reload := setting("lib/systemd/system/devicehealth.service", "ExecReload")
	optionsWithRestart := "OPTIONS=--config " + repository + "/examples/systemd/receiver.yaml"

	succeed(t, exec.Command("sh", "-c", reload))
	output := succeed(t, exec.Command("sh", "-c", "! "+reload), optionsWithRestart, "TRAINER_USER=0")
	assert.Contains(t, output, "receiver.device_health.actions")
	succeed(t, exec.Command("sh", "-c", reload), optionsWithRestart, "TRAINER_USER=0", setting("share/devicehealth/actions.conf", "Environment"))
}

// listenAsSystemd starts a collector with a NOTIFY_SOCKET, and returns that socket.
func listenAsSystemd(t *testing.T, command *exec.Cmd) (*program, net.PacketConn) {
	// An abstract address needs no short directory.
	address := fmt.Sprint("@", t.Name(), os.Getpid())
	socket, err := net.ListenPacket("unixgram", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	command.Env = append(command.Environ(), "NOTIFY_SOCKET="+address)
	return run(t, command), socket
}

// nextNotification returns an empty string if none arrives in time.
func nextNotification(t *testing.T, socket net.PacketConn, timeout time.Duration) string {
	require.NoError(t, socket.SetDeadline(time.Now().Add(timeout)))
	message := make([]byte, 100)
	n, _, _ := socket.ReadFrom(message)
	return string(message[:max(n, 0)])
}

func TestCollectorTellsSystemdOfStartsAndReloads(t *testing.T) {
	t.Parallel()
	command := collector("127.0.0.1:1", receiverWith("{backends: {cpu: }, storage: file_storage}"),
		"{extensions: {file_storage: {directory: "+t.TempDir()+"}}, service: {extensions: [file_storage]}}")
	c, socket := listenAsSystemd(t, command)
	require.Equal(t, "READY=1", nextNotification(t, socket, telemetrytest.Timeout))
	// The Collector begins to handle the signal just after that message, so the first signal may be ignored.
	eventually(t, func() bool {
		require.NoError(t, c.Process.Signal(syscall.SIGHUP))
		return nextNotification(t, socket, time.Second) == "RELOADING=1"
	})
	assert.Equal(t, "READY=1", nextNotification(t, socket, telemetrytest.Timeout))
}

func TestCollectorThatCannotStartIsNeverReady(t *testing.T) {
	t.Parallel()
	c, socket := listenAsSystemd(t, collector("127.0.0.1:1", receiverWith("{backends: {cpu: }, storage: file_storage/missing}")))
	<-c.exited
	assert.Contains(t, c.output(), "file_storage/missing")
	assert.NotEqual(t, "READY=1", nextNotification(t, socket, 100*time.Millisecond))
}

func TestReloadDuringTheStartDoesNotEndTheCollector(t *testing.T) {
	t.Parallel()
	pipe := t.TempDir() + "/config"
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	command := collector("127.0.0.1:1", receiverWith("{backends: {cpu: }}"))
	command.Args = append(command.Args, "--config", pipe)
	c, socket := listenAsSystemd(t, command)
	// The pipe opens when the collector reads its configuration, and keeps the collector waiting until it is closed.
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0)
	require.NoError(t, err)
	require.NoError(t, c.Process.Signal(syscall.SIGHUP))
	require.NoError(t, writer.Close())
	assert.Equal(t, "READY=1", nextNotification(t, socket, telemetrytest.Timeout))
}
