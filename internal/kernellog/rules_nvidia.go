package kernellog

import (
	"bytes"
	"regexp"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

// offTheBus is Xid 79, which the lines that say the same without a number share.
const offTheBus = "79"

var nvidia = family{
	origin:   OriginNVIDIA,
	prefixes: []string{"NVRM: "},
	rules: []rule{
		{
			// A MIG instance's ids may follow the address.
			pattern: startsWith(`NVRM: Xid \((?:PCI:)?` + pciPattern + `(?: GPU-I:(?P<instance>\d+))?[^)]*\): (?P<number>\d{1,5}),` +
				`(?: pid=(?P<pid>\d+),(?: name=(?P<name>[^,]*),)?)?`),
			refine: readXidDetails,
		},
		{
			pattern: startsWith(`NVRM: GPU (?:at )?` + pciPattern + `(?:: GPU)? has fallen off the bus`),
			code:    offTheBus, echoes: []string{offTheBus},
		},
		{pattern: startsWith(`NVRM: The NVIDIA GPU ` + pciPattern + `.*fallen off the bus`), code: offTheBus},
	},
}

// nvlinkFlags is longer than any process name, so it needs no anchor.
var nvlinkFlags = regexp.MustCompile(` (?:(?P<fatal>Fatal)|Nonfatal) +XC\d +i(?P<injected>\d) +Link `)

func readXidDetails(m *Message, xid captures) {
	if number, ok := decimal(xid.group("instance")); ok {
		m.GPUInstance = device.GPUInstanceOf(int64(number))
	}
	if !bytes.Contains(xid.rest(), []byte(" XC")) {
		return
	}
	if flags, ok := match(nvlinkFlags, xid.rest()); ok {
		m.Fatal, m.Injected = flags.group("fatal") != nil, string(flags.group("injected")) == "1"
	}
}

var nvswitch = family{
	origin:   OriginNVSwitch,
	prefixes: []string{"nvidia-nvswitch"},
	rules: []rule{{
		// The lines after it repeat the number with "Severity" or "Data", and add nothing that we use.
		pattern: startsWith(`nvidia-nvswitch\d*: SXid \((?:PCI:)?` + pciPattern + `\): (?P<number>\d{1,6}), (?:(?P<fatal>Fatal)|Non-fatal)`),
		code:    "sxid_",
		refine:  func(m *Message, c captures) { m.Fatal = c.group("fatal") != nil },
	}},
}
