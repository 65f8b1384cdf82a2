package host

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"
)

const systemctlTimeout = time.Second

// SystemState is whether the host is shutting down.
type SystemState uint8

const (
	// SystemNoSign is a host that has no systemd to ask, and shows no other sign of a shutdown.
	SystemNoSign SystemState = iota
	// SystemRunning is a host whose systemd says that no shutdown has begun.
	SystemRunning
	// SystemStopping is a host that is shutting down.
	SystemStopping
	// SystemUnknown is a host whose systemd does not answer, which can also be due to a shutdown.
	SystemUnknown
)

// SystemState finds out whether the host is shutting down. It needs no privilege.
func (r Root) SystemState() SystemState {
	state := SystemNoSign
	if _, err := os.Stat(r.Path("run/systemd/system")); err == nil {
		// systemd reports a shutdown before it stops the first service.
		switch askSystemd() {
		case "stopping":
			return SystemStopping
		case "", "unknown", "offline":
			state = SystemUnknown
		default:
			return SystemRunning
		}
	}
	// This file blocks logins. It also exists during the boot, with another text.
	if strings.Contains(ReadText(r.Path("run/nologin")), "going down") {
		return SystemStopping
	}
	return state
}

func askSystemd() string {
	ctx, cancel := context.WithTimeout(context.Background(), systemctlTimeout)
	defer cancel()
	systemctl := exec.CommandContext(ctx, "systemctl", "is-system-running")
	systemctl.WaitDelay = systemctlTimeout / 10
	// The exit status is not 0 for any state but "running".
	answer, _ := systemctl.Output()
	return strings.TrimSpace(string(answer))
}
