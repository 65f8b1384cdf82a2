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

// If the retry of a quarantined GPU skipped a call, the retry would succeed, and the GPU would crash the shared probe repeatedly.
func TestRetryMakesEveryCallThatCanCrashTheProbe(t *testing.T) {
	for _, call := range []string{"GetComputeRunningProcesses", "GpmMetricsGet", "RegisterEvents"} {
		t.Run(call, func(t *testing.T) {
			fault := "1 " + call + " !crash"
			driver := nvmltest.New(t, append(nvmltest.H100s(2), fault))
			calls := driver.Trace()
			r := start(t, cudaOnly)
			require.Eventually(t, func() bool {
				return len(slices.DeleteFunc(calls(), func(traced string) bool { return traced != "1 "+call })) > 3
			}, telemetrytest.Timeout, 10*time.Millisecond)
			r.Next(gpu0, 1)
			assert.Len(t, r.AwaitEvents("watchdog.fault", 1), 1)

			driver.Remove(fault)
			r.AwaitState(nvmltest.UUID(1), "ok")
		})
	}
}

func TestCrashEventHasTheSignalAndNoRegisterDump(t *testing.T) {
	driver, r := startOneH100(t)
	r.Next(gpu0, 1)
	driver.Add("0 GetTemperature !crash")
	body := r.AwaitEvents("watchdog.fault", 1)[0].Body
	assert.Contains(t, body, "SIGSEGV")
	assert.NotContains(t, body, "rflags")
}
