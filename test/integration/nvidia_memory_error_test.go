//go:build linux && cgo

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestContainedMemoryErrorIsOneErrorAndFaultsNoOtherJob(t *testing.T) {
	driver := nvmltest.New(t, append(nvmltest.H100s(1), nvmltest.MIG(0, 2)...))
	pidFile := filepath.Join(t.TempDir(), "pid")
	require.NoError(t, os.WriteFile(pidFile, fmt.Append(nil, os.Getppid()), 0o600))
	r := start(t, cudaOnly, "watchdog: {targets: [{id: other, process: {pid_file: "+pidFile+"}, devices: [0], poll_interval: 10ms}]}")
	r.Next(gpu0, 2)

	driver.Add("0 Xid 94")
	r.AwaitEvents("device.error", 1)
	driver.Add("0 Field/4 1", "0 Field/143 2", "0 Field/144 1")
	assert.Equal(t, "reset_device,row_remap_pending", r.AwaitState(gpu0, "predicted_failure").Verdict())
	assert.Equal(t, "predicted_failure", r.Next(nvmltest.MIGUUID(0, 1), 3).State())

	driver.Add("0 Field/230 4")
	assert.Equal(t, "reset_device,drain_required", r.AwaitState(gpu0, "degraded").Verdict())
	r.Next(gpu0, 3)
	assert.Len(t, r.Events("device.error"), 1)
	assert.Empty(t, r.Events("watchdog.fault"))

	driver.Add("0 Field/230 1")
	r.AwaitEvents("watchdog.fault", 1)
}

func TestUncontainedMemoryErrorFailsTheGPUWithoutWaitingForARead(t *testing.T) {
	driver := nvmltest.New(t, nvmltest.H100s(1))
	r := start(t, cudaOnly, "collection_interval: 1h")
	r.awaitLatest(t, gpu0, func(d telemetrytest.Device) bool { return d.State() == "ok" })
	driver.Add("0 Xid 48")
	r.AwaitEvents("device.state", 1)
	assert.Equal(t, []string{"0 failed device_error"}, r.stateChanges())
}
