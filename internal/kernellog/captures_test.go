package kernellog

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health/errorclass"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/captures"
)

// capture is a line of a real log with its expected results, which are model-labelled.
type capture struct {
	vendor, kind, code, address string
	pid                         int
	text                        string
}

func readCaptures(t *testing.T) []capture {
	t.Helper()
	data, err := os.ReadFile(captures.Path(t, "kernel-messages.tsv"))
	require.NoError(t, err)
	var all []capture
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		f := strings.SplitN(line, "\t", 7)
		require.Len(t, f, 7, line)
		c := capture{vendor: f[0], kind: f[1], code: f[2], address: strings.TrimPrefix(f[3], "-"), text: f[6]}
		c.pid, _ = strconv.Atoi(f[4])
		if c.address != "" && !strings.Contains(c.address, ".") {
			c.address += ".0"
		}
		all = append(all, c)
	}
	require.NotEmpty(t, all)
	return all
}

func (c capture) producesNoMessage() bool {
	return strings.HasSuffix(c.kind, "_detail") || strings.HasSuffix(c.kind, "_part") ||
		c.kind == "none" || c.kind == "process_info" || c.kind == "oom_select" || c.kind == "reset_progress"
}

type outcome struct {
	origin Origin
	code   string
	state  device.State
}

var outcomes = map[string]outcome{
	"nvidia fallen_off_bus":           {OriginNVIDIA, "79", device.StateFailed},
	"amd page_fault":                  {OriginAMD, "amd_page_fault", device.StateOK},
	"amd ras_aca":                     {OriginAMD, "amd_ras_aca", device.StateOK},
	"amd ras_bad_page_threshold":      {OriginAMD, "amd_bad_page_threshold", device.StatePredictedFailure},
	"amd ras_correctable":             {OriginAMD, "amd_ras_correctable", device.StateOK},
	"amd ras_poison":                  {OriginAMD, "amd_ras_poison", device.StateOK},
	"amd ras_uncorrectable":           {OriginAMD, "amd_ras_uncorrectable", device.StateFailed},
	"amd reset_begin":                 {OriginAMD, "amd_reset", device.StateOK},
	"amd reset_failed":                {OriginAMD, "amd_reset_failed", device.StateFailed},
	"amd reset_ok":                    {OriginAMD, "amd_reset_succeeded", device.StateOK},
	"amd ring_reset_begin":            {OriginAMD, "amd_ring_reset", device.StateOK},
	"amd ring_reset_failed":           {OriginAMD, "amd_ring_reset_failed", device.StateOK},
	"amd ring_reset_ok":               {OriginAMD, "amd_ring_reset_succeeded", device.StateOK},
	"amd ring_timeout":                {OriginAMD, "amd_ring_timeout", device.StateOK},
	"amd ring_timeout_soft_recovered": {OriginAMD, "amd_soft_recovery", device.StateOK},
	"amd vram_lost":                   {OriginAMD, "amd_vram_lost", device.StateOK},
	"amd wedged_recovered":            {OriginAMD, "amd_reset_succeeded", device.StateOK},
	"intel context_reset":             {OriginIntel, "intel_context_reset", device.StateOK},
	"intel engine_reset":              {OriginIntel, "intel_engine_reset", device.StateOK},
	"intel engine_reset_failed":       {OriginIntel, "intel_engine_reset_failed", device.StateOK},
	"intel gpu_hang":                  {OriginIntel, "intel_gpu_hang", device.StateOK},
	"intel hardware_error":            {OriginIntel, "intel_hardware_error", device.StateDegraded},
	"intel job_timeout":               {OriginIntel, "intel_job_timeout", device.StateOK},
	"intel page_fault":                {OriginIntel, "intel_page_fault", device.StateOK},
	"intel reset_begin":               {OriginIntel, "intel_reset", device.StateOK},
	"intel reset_ok":                  {OriginIntel, "intel_reset_succeeded", device.StateOK},
	"kernel apei":                     {OriginHost, "apei", device.StateOK},
	"kernel edac_ce":                  {OriginHost, "edac_ce", device.StateOK},
	"kernel edac_ue":                  {OriginHost, "edac_ue", device.StateFailed},
	"kernel mce":                      {OriginHost, "mce_uncorrected", device.StateDegraded}, // Its status has the UC bit.
	"kernel mce_exception":            {OriginHost, "mce_exception", device.StateFailed},
	"kernel mce_logged":               {OriginHost, "mce_logged", device.StateOK},
	"kernel oom_kill":                 {OriginOOM, "oom_kill", device.StateOK},
}

// xidStates lists the captured Xids that do not leave the GPU ok.
var xidStates = map[string]device.State{
	"48": device.StateFailed, "63": device.StatePredictedFailure, "79": device.StateFailed,
	"109": device.StateDegraded, "119": device.StateFailed,
}

func TestCapturedLines(t *testing.T) {
	table := errorclass.NewTable(nil)
	for _, c := range readCaptures(t) {
		messages := messagesFrom(t, c.text)
		if c.producesNoMessage() {
			assert.Empty(t, messages, c.text)
			continue
		}
		want, labelled := outcomes[c.vendor+" "+c.kind]
		switch c.kind {
		case "xid":
			want = outcome{OriginNVIDIA, c.code, cmp.Or(xidStates[c.code], device.StateOK)}
		case "sxid":
			want = outcome{OriginNVSwitch, "sxid_" + c.code, device.StateOK}
		default:
			require.True(t, labelled, "no outcome for %s %s", c.vendor, c.kind)
		}
		fatal := c.vendor == "nvidia" && strings.Contains(c.text, " Fatal")
		if fatal {
			want.state = device.StateFailed
		}

		require.Len(t, messages, 1, c.text)
		m := messages[0]
		if assert.Equal(t, m.Code == "154", m.RecoveryAction != nil, c.text) && m.RecoveryAction != nil {
			assert.Contains(t, c.text, fmt.Sprint(" to 0x", *m.RecoveryAction))
		}
		assert.Equal(t, Message{
			RecoveryAction: m.RecoveryAction, Origin: want.origin, Code: want.code, Count: 1, PCIAddress: c.address, PID: c.pid, ProcessName: m.ProcessName,
			Fatal: fatal, Injected: strings.Contains(c.text, " i1 "), Recovered: c.kind == "reset_ok" || c.kind == "wedged_recovered",
		}, m, c.text)
		assert.Contains(t, c.text, m.ProcessName)
		assert.Equal(t, c.pid != 0 && (c.kind != "xid" || strings.Contains(c.text, "name=")), m.ProcessName != "", c.text)

		class := table.Lookup(m.Code, m.Fatal)
		assert.Equal(t, want.state, class.State, c.text)
		// NVIDIA's catalogue gives Xid 14 no meaning.
		assert.Equal(t, m.Code == "14", class.Name == "unknown", c.text)
	}
}

func TestCapturedProcessLinesNameTheProcess(t *testing.T) {
	checked := 0
	for _, c := range readCaptures(t) {
		if c.kind != "process_info" {
			continue
		}
		checked++
		messages := messagesFrom(t, "amdgpu "+c.address+": ring sdma0 timeout, signaled seq=1, emitted seq=2", c.text)
		require.Len(t, messages, 1, c.text)
		assert.Equal(t, c.pid, messages[0].PID, c.text)
		assert.Contains(t, c.text, "rocess "+messages[0].ProcessName+" pid")
	}
	assert.Positive(t, checked)
}
