package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// exitNoOutcome is the status of a recovery that was refused, or whose outcome is not known.
const exitNoOutcome = 2

func (t *Tool) recoverCommand() *cobra.Command {
	var request client.RecoveryRequest
	command := &cobra.Command{
		Use:   "recover DEVICE",
		Short: "Reset an idle NVIDIA GPU now, with the collector's configured recovery",
		Long: `Run the steps of health.recovery in order until the GPU is fit, and wait for the outcome. Give its id, PCI address or index.
The steps are soft (open the GPU again), hard (reset it) and full (reload the driver). A step that could end a job is refused.
Ctrl-C starts no further step, but a step that has begun still finishes.

The exit status is 0 if the GPU is fit afterwards, 1 if it is not or a command failed, and 2 if nothing ran or the outcome is not known.` + controlPermissionNote,
		Example: "  devicehealth recover 3\n  devicehealth recover 3 --step hard && devicehealth test --device 3",
		Args:    requireOneArg("device"),
		RunE: func(command *cobra.Command, args []string) error {
			var outcome client.Recovery
			err := t.callCollector(command.Context(), nil, func(collector *client.Client) (err error) {
				if t.outputIsTerminal() {
					fmt.Fprintln(t.Out, "Waiting for the collector. A reset can take minutes.")
				}
				outcome, err = collector.Recover(command.Context(), args[0], request)
				return err
			})
			if err != nil {
				t.printError(command, err)
				t.status = exitNoOutcome
				return nil
			}
			if !outcome.Recovered {
				t.status = exitFailure
			}
			return t.print(describeRecovery(&outcome))
		},
	}
	command.Flags().Func("step", "run only this `step`, even if the GPU is fit: soft, hard or full", func(name string) error {
		step, err := client.RecoveryStepString(name)
		if err != nil {
			return errors.New("give soft, hard or full")
		}
		request.Step = &step
		return nil
	})
	return command
}

func describeRecovery(outcome *client.Recovery) string {
	var text strings.Builder
	for _, result := range outcome.Steps {
		fmt.Fprintf(&text, "%v: %s\n", result.Step, printable.Text(strings.ReplaceAll(cmp.Or(result.Error, "done"), "\n", "; ")))
		if result.Command != nil {
			for line := range strings.Lines(result.Command.Output) {
				fmt.Fprintf(&text, "  %s\n", printable.Text(strings.TrimSpace(line)))
			}
		}
	}
	gpu := &outcome.Device
	fmt.Fprintln(&text, printable.Text(fmt.Sprintf("%s is %v: %s", inventory.Label(&gpu.Identity), gpu.Fault.State, gpu.Message)))
	if gpu.Fault.Reason == device.ReasonTestFailed || gpu.Fault.Reason == device.ReasonRecurring {
		text.WriteString("A reset does not end this verdict. After a repair, run 'devicehealth test --level full --clear' or 'devicehealth clear'.\n")
	}
	return text.String()
}
