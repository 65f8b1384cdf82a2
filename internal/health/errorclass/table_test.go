package errorclass

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func summarize(c Class) string {
	return fmt.Sprint(c.Name, " ", c.Kind, c.State, c.Action, c.Clears)
}

func TestLookup(t *testing.T) {
	table := NewTable(nil)
	for want, codes := range map[string][]string{
		"application_error application ok restart_workload at_once":         {"13", "31"},
		"fatal_link_error uncorrected failed reset_device reset":            {"74", "173"},
		"repair_pending informational predicted_failure reset_device reset": {"63", "160"},
		"worn_memory informational predicted_failure inspect reset":         {"161", "168"},
		"application_stopped application ok none at_once":                   {"43", "45"},
		"recovered_error uncorrected ok restart_workload at_once":           {"amd_ring_timeout", "intel_gpu_hang"},
		"uncorrectable_memory_error uncorrected failed reset_device reset":  {"48", "95", "140"},
		"remap_failure uncorrected failed reset_device reset":               {"64"},
		"reset_required uncorrected failed reset_device reset":              {"62", "119", "120", "159", "167", "169", "175"},
		"reboot_required uncorrected failed reboot_node reset":              {"79"},
		"notice informational ok none at_once":                              {"154"},
		"unknown informational ok none at_once":                             {"9999", "", "no_such_word"},
	} {
		for _, code := range codes {
			assert.Equal(t, want, summarize(table.Lookup(code, false)), code)
			assert.Equal(t, want, summarize(table.Lookup(code, true)), code)
		}
	}
	assert.Equal(t, "contained_memory_error application ok restart_workload at_once", summarize(table.Lookup("94", false)))
}

func TestXidsThatEndAProgramAskForItsRestart(t *testing.T) {
	table := NewTable(nil)
	for _, span := range [][2]int{{39, 41}, {60, 60}, {68, 72}, {75, 77}, {80, 80}, {82, 86}, {88, 89}, {96, 105}, {126, 135}, {139, 139}} {
		for xid := span[0]; xid <= span[1]; xid++ {
			class := table.Lookup(fmt.Sprint(xid), false)
			assert.Equal(t, device.ActionRestartWorkload, class.Action, xid)
			assert.Equal(t, device.StateOK, class.State, xid)
		}
	}
}

func TestOnlyAFatalLinkErrorFails(t *testing.T) {
	table := NewTable(nil)
	for _, code := range []string{"144", "145", "146", "147", "148", "149", "150", "sxid_20034"} {
		assert.Equal(t, "link_error corrected ok none at_once", summarize(table.Lookup(code, false)), code)
		assert.Equal(t, "fatal_link_error uncorrected failed reset_device reset", summarize(table.Lookup(code, true)), code)
		assert.Contains(t, table.Lookup(code, true).Meaning, "NV", code)
	}
}

func TestBuiltInClassesAreConsistent(t *testing.T) {
	names := map[string]bool{}
	codes := map[string]bool{}
	for _, d := range definitions() {
		assert.False(t, names[d.Name], "%s is defined twice", d.Name)
		names[d.Name] = true
		assert.NotEqual(t, device.StateUnknown, d.State, d.Name)
		assert.Equal(t, d.State == device.StateOK, d.Clears == ClearingAtOnce, d.Name)
		if d.State != device.StateOK {
			assert.NotEqual(t, device.ActionNone, d.Action, d.Name)
			assert.NotEqual(t, KindApplication, d.Kind, d.Name)
		}
		for code, meaning := range d.Meanings {
			assert.False(t, codes[code], "%s is in two classes", code)
			codes[code] = true
			assert.Regexp(t, `^([1-9]\d*|[a-z]+(_[a-z]+)*|sxid_\*)$`, code)
			assert.NotEmpty(t, meaning, code)
		}
	}
}

func TestMarkdown(t *testing.T) {
	text := NewTable(nil).Markdown()
	assert.Equal(t, 2+len(definitions()), strings.Count(text, "\n"))
	assert.Contains(t, text, "| `uncorrectable_memory_error` | uncorrected | failed | reset_device | reset | `48`, fatal `94`, `95`, `140`, fatal `amd_ras_poison`, `amd_ras_uncorrectable`, `ecc_uncorrected` |\n")
	assert.Contains(t, text, "| `fatal_link_error` | uncorrected | failed | reset_device | reset | `74`, fatal `144`, ")
	assert.True(t, strings.HasSuffix(text, "| `unknown` | informational | ok | none | at_once | any other |\n"))

	changed := NewTable(Overrides{"48": {Action: new(device.ActionInspect)}}).Markdown()
	assert.Contains(t, changed, "| `uncorrectable_memory_error` | uncorrected | failed | inspect | reset | `48` |\n")
}
