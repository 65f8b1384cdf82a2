//go:build linux

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

func TestLastXidOutlastsOtherErrorsAndTheVerdictNamesItsCause(t *testing.T) {
	const lastXid = "device_health.gpu.last_xid"
	driver, r := startOneH100(t, nvmltest.MIG(0, 1)...)
	assertAbsent(t, r.Next(gpu0, 1), lastXid)

	driver.Add("0 Xid 43")
	assert.Equal(t, "ok", r.AwaitValue(gpu0, lastXid, 43).State())
	driver.Add("0 Field/3 1")
	r.AwaitValue(gpu0, "hw.errors{corrected,gpu}", 1)
	assertValues(t, r.Next(gpu0, 1), map[string]float64{lastXid: 43})
	assertAbsent(t, r.Next(mig0, 1), lastXid)

	driver.Add("0 Xid 79", "0 * !15")
	r.AwaitValue(gpu0, "device_health.verdict{reboot_node,79,lost}", 1)
	assertValues(t, r.Next(gpu0, 3), map[string]float64{lastXid: 79, "device_health.verdict{reboot_node,79,lost}": 1})
}
