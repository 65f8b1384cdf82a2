package kernellog

import (
	"bytes"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// xidFallenOffBus is also the code of the lines that report this fault without an Xid number.
const xidFallenOffBus = "79"

var nvidiaRules = ruleSet{
	origin:   OriginNVIDIA,
	prefixes: []string{"NVRM: ", "nvidia: ", "nvidia "},
	preamble: startsWith(`nvidia(?: ` + pciPattern + `)?: `),
	rules: []rule{
		{
			// A MIG instance's ids may follow the address.
			pattern: startsWith(`NVRM: Xid \((?:PCI:)?` + pciPattern + `(?: GPU-I:(?P<instance>\d+))?[^)]*\): (?P<number>\d{1,5}),` +
				`(?: pid=(?P<pid>\d+),(?: name=(?P<name>[^,]*),)?)?`),
			refine: readXidDetails,
		},
		{
			pattern: startsWith(`NVRM: GPU (?:at )?` + pciPattern + `(?:: GPU)? has fallen off the bus`),
			code:    xidFallenOffBus, duplicateOf: []string{xidFallenOffBus},
		},
		{pattern: startsWith(`NVRM: The NVIDIA GPU ` + pciPattern + `.*fallen off the bus`), code: xidFallenOffBus},
		{pattern: startsWith(`NVRM: (?:GPU ` + pciPattern + `: )?(?:RmInitAdapter|rm_init_adapter) failed`), code: startFailed},
		// The driver leaves these devices alone on purpose, by failing their probe.
		{pattern: startsWith(`NVRM: (?:ignoring the legacy GPU|(?:Ignoring|Aborting) probe for VF) ` + pciPattern), code: startFailed, harmless: true},
		probeFailed,
	},
}

// nvlinkFlags matches more text than fits in a process name, so it needs no anchor.
var nvlinkFlags = contains(` (?:(?P<fatal>Fatal)|Nonfatal) +XC\d +i(?P<injected>\d) +Link `)

var recoveryActionChange = contains(`GPU recovery action changed from 0x\w+ \([^)]*\) to 0x(?P<action>\d) `)

func readXidDetails(m *Message, xid submatches) {
	if m.Code == "154" {
		if change, ok := match(recoveryActionChange, xid.rest()); ok {
			m.RecoveryAction = new(float64(parsePositive(change.group("action"))))
		}
	}
	if number, ok := parseDecimal(xid.group("instance")); ok {
		m.GPUInstance = device.GPUInstanceOf(int64(number))
	}
	// A memory error says whether the GPU needs a reset at once. "D-RST" asks for one after a drain.
	m.Fatal = bytes.Contains(xid.rest(), []byte(" RST: Yes, D-RST: "))
	if !bytes.Contains(xid.rest(), []byte(" XC")) {
		return
	}
	if flags, ok := match(nvlinkFlags, xid.rest()); ok {
		m.Fatal = flags.group("fatal") != nil
		m.Injected = string(flags.group("injected")) == "1"
	}
}

// stoppingSXids stop the switch, although their lines do not say "Fatal": a thermal shutdown,
// an I/O failure, and a failed reset, a failed boot, a halt and a watchdog error of its microcontroller.
const stoppingSXids = `10006|10007|26001|26002|26006|26008`

var nvswitchRules = ruleSet{
	origin:   OriginNVSwitch,
	prefixes: []string{"nvidia-nvswitch"},
	preamble: startsWith(`nvidia-nvswitch\d*: SXid \((?:PCI:)?` + pciPattern + `\): `),
	rules: []rule{
		// These lines repeat the number of another line, with its details.
		{pattern: startsWith(`\d+, (?:Severity |Data \{|SOE HALT data|NVSWITCH Temperature )`), supplies: addressDetail},
		{pattern: startsWith(`(?P<number>` + stoppingSXids + `), `), code: "sxid_", refine: func(m *Message, _ submatches) { m.Fatal = true }},
		{
			pattern: startsWith(`(?P<number>\d{1,6}), (?P<fatal>Fatal|.*Shutting Down)?`),
			code:    "sxid_", refine: func(m *Message, c submatches) { m.Fatal = c.group("fatal") != nil },
		},
	},
}
