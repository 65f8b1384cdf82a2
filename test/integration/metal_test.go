//go:build !darwin

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// The backend's behavior on a Mac is tested in its own package, with stand-in commands.

const metalUp = "device_health.backend.up{metal}"

func TestMetalWarnsIfConfiguredOnAnotherOS(t *testing.T) {
	r := start(t, "backends: {metal: }")
	r.AwaitValue(telemetrytest.Host, metalUp, 0)
	r.Next(telemetrytest.Host, 3)
	require.Len(t, r.warnings(), 1)
	assert.Contains(t, r.warnings()[0], "Metal is on macOS only: take metal out of backends")
}

func TestMetalLogsNothingOnAnotherOSByDefault(t *testing.T) {
	r := start(t)
	assert.NotContains(t, r.Next(telemetrytest.Host, 3).Values, metalUp)
	assert.Zero(t, r.log.Filter(func(entry observer.LoggedEntry) bool { return entry.ContextMap()["backend"] == "metal" }).Len())
}
