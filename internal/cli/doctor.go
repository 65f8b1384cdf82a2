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
		Short: "Show which devices and sensors can be read on this host, and how to fix problems",
		Long: `Show which devices and sensors can be read on this host, and how to fix problems.

If a collector is running, this shows what the collector can read. Use --local to see what this user can read.
The exit status is 1 if a backend or a device cannot be read. A missing sensor does not change the exit status.`,
		Example: "  devicehealth doctor\n  devicehealth doctor --local --backends opencl",
		Args:    cobra.NoArgs,
	}
	loader := t.newViewLoader(command)
	command.RunE = func(*cobra.Command, []string) error {
		v, err := loader.load(command.Context(), withDevices)
		if err != nil {
			return runtimeError{fmt.Errorf("%w: check that the collector is running and has api in its configuration, or read the devices with --local", err)}
		}
		text, allReadable := display.Doctor(&v.Devices, t.useColor())
		if v.noCollector != nil && !loader.local {
			text += fmt.Sprintf("\nHistory and the watchdog are not available: %s.\nTo get them, start a collector with api in its configuration.\n", printable.Text(v.noCollector.Error()))
		}
		if !allReadable {
			t.status = exitFailure
		}
		return t.print(heading(v) + text)
	}
	return command
}
