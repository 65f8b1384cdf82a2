package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const timeWithZone = time.DateTime + " -0700"

// summary returns the main facts as text. A fact that is not known has no line.
func (r *Report) summary() string {
	var text strings.Builder
	line := func(label, value string) {
		if value != "" {
			fmt.Fprintf(&text, "%-15s%s\n", label, printable.Text(value))
		}
	}
	line("Host", r.Host)
	line("Written", r.Time.Format(timeWithZone)+" by devicehealth "+r.Version)
	line("Booted", r.Booted.Format(timeWithZone))
	line("System", r.System)
	line("Kernel", r.Kernel)
	for _, module := range slices.Sorted(maps.Keys(r.Modules)) {
		line("Kernel module", module+" "+r.Modules[module])
	}
	for _, b := range r.Backends {
		if b.Down() {
			line("Unreadable", b.Name.String()+": "+b.Why())
		}
	}
	for _, missing := range r.Missing {
		line("Note", missing)
	}
	for i := range r.Devices {
		d := &r.Devices[i]
		text.WriteString("\n")
		line("Device", check.DeviceName(&d.Identity))
		line("Vendor", d.Vendor)
		line("Model", cmp.Or(d.Model, d.Name))
		line("Serial number", d.Serial)
		line("Firmware", d.Firmware)
		line("Driver", d.Driver)
		line("PCI address", d.PCIAddress)
		line("Verdict", d.Fault.State.String()+": "+check.MessageWithAction(d))
		for _, failure := range d.Record.Failures {
			line("Failure", fmt.Sprintf("%s %v %s", failure.Time.Local().Format(timeWithZone), failure.Reason, failure.Code))
		}
		for _, test := range d.Record.PassedTests {
			line("Passed test", fmt.Sprintf("%s %v", test.Time.Local().Format(timeWithZone), test.Level))
		}
		if test := d.Record.FailedTest; test != nil {
			line("Failed test", fmt.Sprintf("%s %v: %s", test.Time.Local().Format(timeWithZone), test.Level, test.Message))
		}
	}
	return text.String()
}
