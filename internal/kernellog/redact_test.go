package kernellog

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutProcess(t *testing.T) {
	const xid, amd, intel = "NVRM: Xid (PCI:0000:1a:00): 31,", "amdgpu 0000:2a:00.0: amdgpu: ", "i915 0000:3a:00.0: [drm] "
	for line, want := range map[string]string{
		xid + " pid=700, name=a, Ch 00000004, intr 00000000. MMU Fault":           xid + " Ch 00000004, intr 00000000. MMU Fault",
		xid + " pid=700, name=my, secret, GPU has fallen off the bus.":            xid + " GPU has fallen off the bus.",
		xid + ` pid=700, name=\xc3\xa9\xc3\xa9\xc3\xa9, secret, Ch 00000004`:      xid + " Ch 00000004",
		xid + " pid=700, name=longer,than_a_kernel_allows, Ch 00000004":           xid + " Ch 00000004",
		xid + " pid=700, name=truncat":                                            xid,
		xid + " pid='<unknown>', name=<unknown>, Contained: SM (0x1). RST: No":    xid + " Contained: SM (0x1). RST: No",
		xid + " pid=700, Row Remapper: New row":                                   xid + " Row Remapper: New row",
		amd + "[gfxhub0] page fault (vmid:3, for process a pid 7 thread a pid 8)": amd + "[gfxhub0] page fault (vmid:3",
		amd + "Queues reset on process train tid 700 thread loader pid 701":       amd + "Queues reset",
		amd + "Failed to evict process queues":                                    amd + "Failed to evict process queues",
		intel + "GPU HANG: ecode 9:1:85dffffb, in a in b [700]":                   intel + "GPU HANG: ecode 9:1:85dffffb",
		intel + "a[1] b[700] context reset due to GPU hang":                       intel + "context reset due to GPU hang",
		"Out of memory: Killed process 700, UID 1000, (train)":                    "",
	} {
		assert.Equal(t, want, WithoutProcess(line))
	}
}

func TestNoRuleLeavesAProcessInItsLine(t *testing.T) {
	named := 0
	for _, c := range readFaultCases(t) {
		for _, line := range c.lines {
			if m, r := parse([]byte(line)); m.ProcessName != "" && r.supplies == noDetail {
				named++
				assert.NotContains(t, WithoutProcess(line), m.ProcessName)
				assert.NotContains(t, WithoutProcess(line), strconv.Itoa(m.PID))
			}
		}
	}
	assert.Greater(t, named, 10)
}
