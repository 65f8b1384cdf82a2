package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

const controlPermissionNote = "\n\nOnly root and the user that runs the collector may do this."

func (t *Tool) controlCommands() []*cobra.Command {
	var reason string
	var duration time.Duration
	trip := t.withRequest(&cobra.Command{
		Use:     "trip TARGET",
		Short:   "Block restarts of a target until it is reset",
		Long:    "Open a target's circuit breaker, so that it is not restarted until it is reset. Its faults are still reported." + controlPermissionNote,
		Example: "  devicehealth trip trainer --reason 'moving the data set'",
		Args:    requireOneArg("target"),
	}, &userFlag{}, func(ctx context.Context, c *client.Client, args []string) (string, error) {
		return "Target " + args[0] + " is tripped. It will not be restarted until it is reset.", c.Trip(ctx, args[0], reason)
	})
	trip.Flags().StringVar(&reason, "reason", "", "`text` to show in status and in the breaker event")

	reset := t.withRequest(&cobra.Command{
		Use:     "reset TARGET",
		Short:   "Close a target's circuit breaker, and end a permanent failure",
		Long:    "Close a target's circuit breaker, set its count of restart attempts to zero, and end a permanent failure. This does not reset a device." + controlPermissionNote,
		Example: "  devicehealth reset trainer",
		Args:    requireOneArg("target"),
	}, &userFlag{}, func(ctx context.Context, c *client.Client, args []string) (string, error) {
		return "Target " + args[0] + " is reset.", c.Reset(ctx, args[0])
	})

	clearDevice := t.withRequest(&cobra.Command{
		Use:     "clear DEVICE",
		Short:   "Clear a device's latched faults",
		Long:    "Clear the latched faults of a device. Give its id, PCI address or index.\nA fault that the device's readings still show is reported again." + controlPermissionNote,
		Example: "  devicehealth clear 0000:1a:00.0",
		Args:    requireOneArg("device"),
	}, nil, func(ctx context.Context, c *client.Client, args []string) (string, error) {
		return "Device " + args[0] + " is cleared. A fault that its readings still show will be reported again.", c.Clear(ctx, args[0])
	})

	pause := t.withRequest(&cobra.Command{
		Use:     "pause",
		Short:   "Make the collector release the GPUs, for a GPU reset or a driver upgrade",
		Long:    "Make the collector release the GPUs, and wait until it has. Their health is unknown until the pause ends." + controlPermissionNote,
		Example: "  devicehealth pause && nvidia-smi --gpu-reset -i 0; devicehealth resume",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return validate.Duration("--for", duration) },
	}, nil, func(ctx context.Context, c *client.Client, _ []string) (string, error) {
		return fmt.Sprintf("The collector has released the GPUs for %v. Run 'devicehealth resume' to end the pause earlier.", duration), c.Pause(ctx, duration)
	})
	pause.Flags().DurationVar(&duration, "for", 10*time.Minute, "time after which the pause ends automatically")

	resume := t.withRequest(&cobra.Command{
		Use:     "resume",
		Short:   "End a pause",
		Long:    "End a pause, so that the collector reads the GPUs again." + controlPermissionNote,
		Example: "  devicehealth resume",
		Args:    cobra.NoArgs,
	}, nil, func(ctx context.Context, c *client.Client, _ []string) (string, error) {
		return "The pause has ended.", c.Resume(ctx)
	})
	return []*cobra.Command{trip, reset, clearDevice, t.recoverCommand(), pause, resume}
}
