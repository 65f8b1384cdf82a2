//go:build linux

package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// A trial that left a call out would pass, and the GPU would kill the others' probe again and again.
func TestATrialMakesEveryCallThatCanKillTheProbe(t *testing.T) {
	for _, call := range []string{"GetComputeRunningProcesses", "GpmMetricsGet", "RegisterEvents"} {
		t.Run(call, func(t *testing.T) {
			fault := "1 " + call + " !crash"
			driver := nvmltest.New(t, append(nvmltest.H100s(2), fault))
			calls := driver.Trace()
			r := start(t, cudaOnly)
			require.Eventually(t, func() bool {
				return len(slices.DeleteFunc(calls(), func(made string) bool { return made != "1 "+call })) > 3
			}, telemetrytest.Timeout, 10*time.Millisecond)
			r.Next(gpu0, 1)
			assert.Len(t, r.Events("watchdog.fault"), 1)

			driver.Remove(fault)
			r.AwaitState(nvmltest.UUID(1), "ok")
		})
	}
}

func TestACrashIsToldByItsSignalAndNotItsRegisters(t *testing.T) {
	driver, r := oneH100(t)
	r.Next(gpu0, 1)
	driver.Add("0 GetTemperature !crash")
	body := r.AwaitEvents("watchdog.fault", 1)[0].Body
	assert.Contains(t, body, "SIGSEGV")
	assert.NotContains(t, body, "rflags")
}
