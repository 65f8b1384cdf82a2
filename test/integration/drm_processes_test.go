//go:build linux

package integration

import (
	"fmt"
	"os"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

func TestDRMProcessesHaveTheSameMetricsAndLimitAsNVIDIAs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSysfsIn(t, telemetrytest.HostRunning(t, map[int]string{7: "0::/system.slice/slurmstepd.scope/job_41/step_0", 8: "0::/"}))
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		for _, pid := range []int{7, 8} {
			dir := telemetrytest.Tree(t, fmt.Sprint(s.root, "/proc/", pid), map[string]string{
				"fd/0": "", "fdinfo/3": fmt.Sprintf("drm-client-id:\t%d\ndrm-pdev:\t%s\ndrm-memory-vram:\t%d KiB\n", pid, firstCard, 10-pid),
			})
			require.NoError(t, os.Symlink("/dev/dri/renderD128", dir+"/fd/3"))
		}
		r := s.start("workloads: {max_processes: 1}")

		process := r.AwaitValue("process-7", utilizationOn(firstCard), 0)
		assert.InDelta(t, 3<<10, process.Values[memoryOn(firstCard)], 0)
		assert.Equal(t, "41", process.Resource["slurm.job.id"])
		assert.Empty(t, r.History("process-8"))
		r.AwaitValue(firstCard, "device_health.processes.omitted{limit}", 1)
	})
}
