package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

func (t *Tool) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what can be read on this host, what cannot, and the mend",
		Long: `Say what can be read on this host, what cannot, and the mend.

Where a collector runs, this is what the collector can read. --local shows what this user can.
The exit status is 1 if a backend or a device cannot be seen. A sensor that a device lacks is no such case.`,
		Example: "  devicehealth doctor\n  devicehealth doctor --local --backends opencl",
		Args:    cobra.NoArgs,
	}
	viewer := t.viewerFor(command)
	command.RunE = func(*cobra.Command, []string) error {
		v, err := viewer.view(command.Context(), devices)
		if err != nil {
			return failure{fmt.Errorf("%w: see that it runs and has api in its configuration, or read the devices with --local", err)}
		}
		text, sound := display.Diagnosis(&v.Devices, t.colour())
		if v.absence != nil && !viewer.local {
			text += fmt.Sprintf("\nThere is no history or watchdog, since %s.\nStart one that has api in its configuration.\n", printable.Text(v.absence.Error()))
		}
		if !sound {
			t.status = statusFailed
		}
		return t.print(heading(v) + text)
	}
	return command
}
