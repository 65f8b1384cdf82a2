package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

const clearScreen = "\x1b[H\x1b[2J"

func (t *Tool) statusCommand() *cobra.Command {
	var watch, asJSON bool
	var interval time.Duration
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each device's score, status and verdict, and the watchdog's targets",
		Long: `Show each device's score, status and verdict, the work on it, and the watchdog's targets.

With no collector it reads the devices itself, three times 200 ms apart.
The exit status says whether there was an answer. For one that depends on health, use check.`,
		Example: "  devicehealth status --watch\n  devicehealth status --json | jq '.devices[] | {id, score}'",
		Args:    cobra.NoArgs,
	}
	viewer := t.viewerFor(command)
	viewer.direct.Processes = true
	command.Flags().BoolVarP(&watch, "watch", "w", false, "show it again and again, until interrupted")
	command.Flags().DurationVar(&interval, "interval", 2*time.Second, "pause between the showings of --watch")
	command.Flags().BoolVar(&asJSON, "json", false, "print everything as one line of JSON")

	render := func(ctx context.Context) (string, error) {
		v, err := viewer.view(ctx, devices|targets)
		if err != nil {
			return "", err
		} else if !asJSON {
			return heading(v) + display.Status(&v.Devices, v.Targets, t.colour()), nil
		}
		encoded, err := json.Marshal(v)
		return string(encoded) + "\n", err
	}
	command.RunE = func(*cobra.Command, []string) error {
		if err := validate.Duration("--interval", interval); err != nil {
			return err
		}
		for ctx := command.Context(); ; {
			text, err := render(ctx)
			if ctx.Err() != nil || (err != nil && !watch) {
				return err
			}
			if watch && !asJSON && t.onTerminal() {
				text = clearScreen + text
			} else if watch && !asJSON && err == nil {
				text += "\n"
			}
			if err := t.print(text); err != nil || !watch {
				return err
			}
			// A watch outlasts a restart of the collector.
			if err != nil {
				t.complain(command, err)
			}
			select {
			case <-time.After(interval):
			case <-ctx.Done():
				return nil
			}
		}
	}
	return command
}

func heading(v *view) string {
	return fmt.Sprintf("%s  %s\n", v.Time.Local().Format(time.TimeOnly), printable.Text(v.basis()))
}
