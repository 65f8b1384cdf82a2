//go:build linux && cgo

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

func TestKernelLogExplainsWhyNVMLCannotStart(t *testing.T) {
	const address = "0000:1a:00.0"
	for failure, line := range map[string]string{
		"- Init !999": "NVRM: Xid (PCI:0000:1a:00): 79, GPU has fallen off the bus.",
		"- Init !9":   "NVRM: GPU " + address + ": RmInitAdapter failed! (0x62:0x40:1860)",
	} {
		t.Run(failure, func(t *testing.T) {
			driver := nvmltest.New(t, append(nvmltest.H100s(2), failure))
			s := newSysfs(t)
			s.plug(address, "0x10de", "0x030200", "0x2330", "nvidia")
			s.plug("0000:1b:00.0", "0x10de", "0x030200", "0x2330", "nvidia")
			r, _ := s.startAfter([]string{line})
			r.AwaitState(address, "failed")
			assert.Equal(t, []string{address}, r.IDs(), "nothing shows a fault of the other card")

			driver.Remove(failure)
			r.AwaitState(gpu0, "ok")
		})
	}
}
