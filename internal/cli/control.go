package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

// request is what a command asks of the collector. It returns what to say if that works.
type request func(ctx context.Context, collector *client.Client, args []string) (done string, err error)

// asking makes a command of a request.
func (t *Tool) asking(command *cobra.Command, whose *owner, do request) *cobra.Command {
	if whose != nil {
		whose.addTo(command)
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		return t.ask(command.Context(), whose, func(collector *client.Client) error {
			done, err := do(command.Context(), collector, args)
			if err == nil && done != "" {
				fmt.Fprintln(t.Out, printable.Text(done))
			}
			return err
		})
	}
	return command
}

const forControllers = "\n\nOnly root and the collector's user may do this."

func (t *Tool) controlCommands() []*cobra.Command {
	var reason string
	var lasts time.Duration
	trip := t.asking(&cobra.Command{
		Use:     "trip TARGET",
		Short:   "Hold a target's restarts back until it is reset",
		Long:    "Open a target's circuit breaker, so that it is not restarted until it is reset. Its faults are still reported." + forControllers,
		Example: "  devicehealth trip trainer --reason 'moving the data set'",
		Args:    needs("target"),
	}, &owner{}, func(ctx context.Context, c *client.Client, args []string) (string, error) {
		return "Target " + args[0] + " is tripped, and is not restarted until it is reset.", c.Trip(ctx, args[0], reason)
	})
	trip.Flags().StringVar(&reason, "reason", "", "`text` for status and the event")

	reset := t.asking(&cobra.Command{
		Use:     "reset TARGET",
		Short:   "Close a target's circuit breaker, and end a permanent failure",
		Long:    "Close a target's circuit breaker, forget its attempts and end a permanent failure. No device is reset." + forControllers,
		Example: "  devicehealth reset trainer",
		Args:    needs("target"),
	}, &owner{}, func(ctx context.Context, c *client.Client, args []string) (string, error) {
		return "Target " + args[0] + " is reset.", c.Reset(ctx, args[0])
	})

	clearDevice := t.asking(&cobra.Command{
		Use:     "clear DEVICE",
		Short:   "End a device's latched faults",
		Long:    "End the latched faults of a device, named by its id, PCI address or NVIDIA index. What a read still shows comes back." + forControllers,
		Example: "  devicehealth clear 0000:1a:00.0",
		Args:    needs("device"),
	}, nil, func(ctx context.Context, c *client.Client, args []string) (string, error) {
		return "Device " + args[0] + " is cleared. What a read still shows comes back.", c.Clear(ctx, args[0])
	})

	pause := t.asking(&cobra.Command{
		Use:     "pause",
		Short:   "Have the collector let go of the GPUs, for a reset or a driver upgrade",
		Long:    "Return once the collector has let go of the GPUs. They are unknown until the pause ends." + forControllers,
		Example: "  devicehealth pause && nvidia-smi --gpu-reset -i 0; devicehealth resume",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return validate.Duration("--for", lasts) },
	}, nil, func(ctx context.Context, c *client.Client, _ []string) (string, error) {
		return fmt.Sprintf("The collector has let go of the GPUs, for %v or until resume.", lasts), c.Pause(ctx, lasts)
	})
	pause.Flags().DurationVar(&lasts, "for", 10*time.Minute, "when the pause ends by itself")

	resume := t.asking(&cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Long:    "End a pause, so that the collector reads the GPUs again." + forControllers,
		Example: "  devicehealth resume",
		Args:    cobra.NoArgs,
	}, nil, func(ctx context.Context, c *client.Client, _ []string) (string, error) {
		return "The pause is over.", c.Resume(ctx)
	})
	return []*cobra.Command{trip, reset, clearDevice, pause, resume}
}
