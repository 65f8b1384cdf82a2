package cli

import (
	"context"
	"os/exec"
	"strings"
	"time"
)

const systemctlTimeout = 5 * time.Second

// serviceOutage says what to do if the systemd service is installed and down. Otherwise, or if systemd does not answer, it is empty.
func serviceOutage(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, systemctlTimeout)
	defer cancel()
	output, _ := exec.CommandContext(ctx, "systemctl", "show", "--property=LoadState,ActiveState,SubState,NRestarts", "devicehealth.service").Output()
	unit := map[string]string{}
	for property := range strings.FieldsSeq(string(output)) {
		name, value, _ := strings.Cut(property, "=")
		unit[name] = value
	}
	const down = "The service devicehealth is installed, but it is down: "
	switch unit["LoadState"] {
	case "", "not-found", "masked":
		return ""
	}
	switch state := unit["ActiveState"]; {
	case state == "active" || state == "reloading":
		return ""
	case state == "inactive" || state == "deactivating":
		return down + "it was stopped, or never started.\nTo start it, run: systemctl enable --now devicehealth"
	case state == "activating" && unit["SubState"] != "auto-restart" && unit["NRestarts"] == "0":
		return down + "it is still starting.\nRun this command again in a moment."
	}
	return down + "the collector has failed.\nFor the cause, run: journalctl -u devicehealth -n 30"
}
