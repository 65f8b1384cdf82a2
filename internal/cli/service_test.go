//go:build unix

package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServiceOutage(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	assert.Empty(t, serviceOutage(t.Context()), "there is no systemctl")

	require.NoError(t, os.WriteFile(dir+"/systemctl", []byte("#!/bin/sh\nprintf '%s\\n' $PROPERTIES\n"), 0o700))
	for state, want := range map[string]string{
		"not-found inactive dead 0":        "^$",
		"masked inactive dead 0":           "^$",
		"loaded active running 3":          "^$",
		"loaded inactive dead 0":           "down: it was stopped",
		"loaded activating start 0":        "down: it is still starting",
		"loaded activating auto-restart 0": "down: the collector has failed",
		"loaded activating start-pre 4":    "down: the collector has failed",
		"bad-setting failed failed 0":      "down: the collector has failed",
	} {
		values := strings.Fields(state)
		t.Setenv("PROPERTIES", fmt.Sprintf("LoadState=%s ActiveState=%s SubState=%s NRestarts=%s", values[0], values[1], values[2], values[3]))
		assert.Regexp(t, want, serviceOutage(t.Context()), state)
	}
}
