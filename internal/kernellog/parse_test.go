package kernellog

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	onAMD = "amdgpu 0000:2a:00.0: "
	onXe  = "xe 0000:3a:00.0: [drm] "
)

// unusualLines are edge cases, with the expected summaries. They are synthetic and model-written, from the drivers' format
// strings.
var unusualLines = map[string]string{
	`NVRM: Xid (PCI:0000:1a:00 GPU-I:05 GPU-CI:01): 94, pid=7, name=a b, Ch 1`:     "94 0000:1a:00.0 7 a b",
	`NVRM: Xid (PCI:00000001:AF:00): 31, pid=7, Ch 1`:                              "31 0001:af:00.0 7",
	`NVRM: Xid (PCI:10000:01:00): 45, Ch 1 caused by previous Xid 62`:              "45 10000:01:00.0",
	`NVRM: Xid (PCI:0000:1a:00): 13, pid=99999999999, name=a, Ch 1`:                "13 0000:1a:00.0",
	`NVRM: Xid (PCI:0000:1a:00): 13, pid=7, name=caf\xc3\xa9\x1b\x0a\xe2\x82, x`:   "13 0000:1a:00.0 7 café\ufffd\ufffd\ufffd\ufffd",
	`NVRM: Xid (PCI:0000:1a:00): 146, TLW_RX  Fatal  XC1 i1 Link -1 (0x1)`:         "146 0000:1a:00.0 fatal injected",
	`NVRM: Xid (PCI:0000:1a:00): 146, pid=7, name=Fatal, X Nonfatal XC0 i0 Link 1`: "146 0000:1a:00.0 7 Fatal",
	`NVRM: Xid (PCI:0000:1a:00): 11`:                                               "",
	`NVRM: GPU at 0000:1a:00.0 has fallen off the bus.`:                            "79 0000:1a:00.0",
	`nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): 11001, Fatal, Link 2 ingress`:      "sxid_11001 0000:c1:00.0 fatal",

	onAMD + `{3}socket: 1, die: 0, 12 new correctable hardware errors detected in gfx block`:      "amd_ras_correctable 0000:2a:00.0 x12",
	onAMD + `{3}socket: 1, die: 0, 40 correctable hardware errors detected in total in gfx block`: "",
	onAMD + `[mmhub0] no-retry page fault (src_id:0, for process a b pid 7 thread c pid 8)`:       "amd_page_fault 0000:2a:00.0 7 a b",
	onAMD + `GPU reset end with ret = 0`:                                                          "",
	onAMD + `[drm] device wedged, needs recovery`:                                                 "amd_wedged 0000:2a:00.0",

	onXe + `*ERROR* CRITICAL: Xe has declared device 0000:3a:00.0 as wedged.\x0aMore`: "intel_wedged 0000:3a:00.0",
	onXe + `*ERROR* [Hardware Error]: Tile0 reported FATAL error`:                     "intel_fatal_error 0000:3a:00.0",
	onXe + `*ERROR* [Hardware Error]: Tile0 reported CORRECTABLE error`:               "intel_corrected_error 0000:3a:00.0",
	onXe + `GT0: Timedout job: seqno=1, flags=0x0 in GT0: reset done [7]`:             "intel_job_timeout 0000:3a:00.0 7 GT0: reset done",
	`i915 0000:00:02.0: [drm] reset done[7] context reset due to GPU hang`:            "intel_context_reset 0000:00:02.0 7 reset done",

	`mce: [Hardware Error]: CPU 3: Machine Check: 0 Bank 7: 9c00004001010090`: "mce",
	`[Hardware Error]: Corrected error, no action required.`:                  "mce",
	`[Hardware Error]: Uncorrected, software restartable error.`:              "mce_uncorrected",
	`EDAC MC2: 37 CE memory scrubbing error on DIMM_A1`:                       "edac_ce x37",

	`Out of memory (oom_kill_allocating_task): Killed process 7 (a) (b) total-vm:4kB`: "oom_kill 7 a) (b",
	`audit: comm="NVRM: Xid (PCI:0000:1a:00): 79, "`:                                  "",
}

func TestUnusualLines(t *testing.T) {
	for text, want := range unusualLines {
		assert.Equal(t, want, summarize(messagesFrom(t, text)), text)
	}
}

func FuzzRecords(f *testing.F) {
	for text := range unusualLines {
		f.Add([]byte(kernelRecord(1, text)))
	}
	for _, fault := range faults {
		var log strings.Builder
		for i, text := range fault.texts {
			log.WriteString(kernelRecord(i, text) + " SUBSYSTEM=pci\n")
		}
		f.Add([]byte(log.String()))
	}
	f.Add([]byte("0,9999999999999999999,9999999999999999999;" + xid(13) + "\n,,;\n"))

	f.Fuzz(func(t *testing.T, log []byte) {
		messages := newAssembler(newLocator(func(string) string { return "" }, func(m Message) {
			require.Regexp(t, `^(\d+|sxid_\d+|[a-z_]*)$`, m.Code)
			require.True(t, m.Code != "" || m.Recovered)
			require.Regexp(t, `^([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])?$`, m.PCIAddress)
			require.True(t, utf8.ValidString(m.ProcessName))
			require.False(t, strings.ContainsFunc(m.ProcessName, func(r rune) bool { return !unicode.IsPrint(r) }))
			require.GreaterOrEqual(t, m.PID, 0)
			require.Positive(t, m.Count)
			require.False(t, m.Time.Before(bootTime))
		}))
		r := Reader{backlog: backlog{bytes: int64(len(log))}, bootTime: bootTime}
		new(lineSplitter).feed(log, func(line []byte, start int64) { r.handleLine(line, start, messages) })
		messages.flush()
	})
}
