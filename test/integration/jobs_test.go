//go:build linux && cgo

package integration

import (
	"os/user"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/jobtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestAHungJobIsReportedWithAndWithoutAMetricsPipeline(t *testing.T) {
	host := jobtest.New(t, 0)
	host.Put(jobtest.Process{PID: 10, Cgroup: jobtest.Slurm(42)})
	spin := []string{"0 GetUtilizationRates 100 0", "0 Field/185 100000", "0 Field/1005 0", "0 Field/1010 0"}
	driver := nvmltest.New(t, slices.Concat(nvmltest.H100s(1), spin, []string{"0 GetComputeRunningProcesses 10:1000"}))
	settings := []string{cudaOnly, "root_path: " + string(host.Root), "health::baselines::stall_after: 100ms"}
	r := start(t, settings...)
	logsOnly := telemetrytest.NewRecorder(t)
	startWith(t, nil, logsOnly, settings...)

	stalled := r.AwaitValue("job/42", "device_health.job.state{stalled}", 1)
	me, err := user.Current()
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"host.name": "node-1", "device_health.job.id": "42", "slurm.job.id": "42", "user.name": me.Username}, stalled.Resource)
	stall := logsOnly.AwaitEvents("job.stall", 1)[0]
	assert.Equal(t, "WARN", stall.Severity)
	assert.Equal(t, "42", stall.Attributes["slurm.job.id"])
	assert.Contains(t, stall.Attributes["device_health.evidence"], `"host":"node-1"`)

	driver.Add("0 GetUtilizationRates 0 0")
	r.Await("job/42", func(d telemetrytest.Device) bool { return d.Values["device_health.job.idle.time"] > 0 })
	recovery := logsOnly.AwaitEvents("job.recovery", 1)[0]
	assert.Equal(t, "INFO", recovery.Severity)
	assert.Equal(t, stall.Attributes["device_health.incident.id"], recovery.Attributes["device_health.incident.id"])
}
