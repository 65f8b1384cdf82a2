package kernellog

import (
	"strconv"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// OutOfMemory is the code for a process that the out-of-memory killer killed. It is not a hardware error.
const OutOfMemory = "oom_kill"

var hostRules = ruleSet{
	origin:   OriginHost,
	prefixes: []string{"mce: ", "[Hardware Error]: ", "{", "EDAC "},
	preamble: startsWith(`mce: |\{\d+\}`),
	rules: []rule{
		{pattern: startsWith(`\[Hardware Error\]: Machine check events logged`), code: "mce_logged"},
		{pattern: startsWith(`\[Hardware Error\]: CPU \d+: Machine Check Exception: `), code: "mce_exception"},
		{
			pattern: startsWith(`\[Hardware Error\]: CPU \d+: Machine Check: \w+ Bank \d+: (?P<status>[[:xdigit:]]{16})`),
			code:    "mce", refine: readBankStatus,
		},
		// On AMD processors a decoder prints these in place of the line above.
		{pattern: startsWith(`\[Hardware Error\]: Corrected error, `), code: "mce"},
		{pattern: startsWith(`\[Hardware Error\]: (?:Uncorrected, software|Deferred error|System Fatal error)`), code: "mce_uncorrected"},

		{pattern: startsWith(`\[Hardware Error\]: Hardware error from APEI `), code: "apei", awaits: severityDetail},
		{pattern: startsWith(`\[Hardware Error\]: event severity: corrected`), code: "apei_corrected", supplies: severityDetail},
		{pattern: startsWith(`\[Hardware Error\]: event severity: (?:recoverable|fatal)`), code: "apei_uncorrected", supplies: severityDetail},

		{pattern: startsWith(`EDAC MC\d+: (?P<count>[1-9]\d*) CE `), code: "edac_ce"},
		{pattern: startsWith(`EDAC MC\d+: (?P<count>[1-9]\d*) UE `), code: "edac_ue"},
	},
}

// readBankStatus changes the code to mce_uncorrected if the UC bit of the bank's status register is set.
func readBankStatus(m *Message, c submatches) {
	const uncorrected = 1 << 61
	if status, err := strconv.ParseUint(string(c.group("status")), 16, 64); err == nil && status&uncorrected != 0 {
		m.Code = "mce_uncorrected"
	}
}

var oomRules = ruleSet{
	origin:   OriginOOM,
	prefixes: []string{"Out of memory", "Memory cgroup out of memory", "Killed process ", "oom-kill:", "Tasks in "},
	rules: []rule{{
		pattern:  startsWith(`oom-kill:.*?,task_memcg=(?P<cgroup>.*?),task=.*,pid=(?P<pid>\d+),uid=\d+$`),
		supplies: cgroupDetail, refine: readCgroup,
	}, {
		pattern:  startsWith(`Tasks in (?P<cgroup>.*) are going to be killed due to memory\.oom\.group set$`),
		supplies: cgroupDetail, refine: readCgroup,
	}, {
		// A "Kill process" line is ignored: it only names a candidate, and the kernel may kill the candidate's child instead.
		pattern: startsWith(`(?:[^:]+: )?Killed process (?P<pid>[1-9]\d*)(?:, UID \d+,)? \((?P<name>.*?)\)(?: total-vm|$)`),
		code:    OutOfMemory,
	}},
}

func readCgroup(m *Message, c submatches) { m.Owner = host.OwnerOf(string(c.group("cgroup"))) }
