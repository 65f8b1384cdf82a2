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

// statusOptions holds the flags of the status command.
type statusOptions struct {
	tool          *Tool
	loader        *viewLoader
	watch, asJSON bool
	interval      time.Duration
}

func (t *Tool) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each device's score, status and verdict, and the watchdog's targets",
		Long: `Show each device's score, status and verdict, the processes on it, the jobs, and the watchdog's targets.

REASON is empty when nothing is wrong. Load lowers the score but is not a fault: to see what lowered
a score, read the device's message and factors in the --json output.
If no collector is running, it reads the devices directly, four times 200 ms apart.
The exit status does not depend on health. For an exit status that does, use check.`,
		Example: "  devicehealth status --watch\n  devicehealth status --json | jq '.devices[] | {id, score, message}'",
		Args:    cobra.NoArgs,
	}
	s := &statusOptions{tool: t, loader: t.newViewLoader(command)}
	s.loader.direct.Processes = true
	command.Flags().BoolVarP(&s.watch, "watch", "w", false, "refresh the output until interrupted")
	command.Flags().DurationVar(&s.interval, "interval", 2*time.Second, "time between refreshes with --watch")
	command.Flags().BoolVar(&s.asJSON, "json", false, "print everything as one line of JSON")

	command.RunE = func(*cobra.Command, []string) error {
		if err := validate.Duration("--interval", s.interval); err != nil {
			return err
		}
		if s.watch {
			return s.printRepeatedly(command)
		}
		text, err := s.render(command.Context())
		if err != nil {
			return err
		}
		return t.print(text)
	}
	return command
}

func (s *statusOptions) render(ctx context.Context) (string, error) {
	v, err := s.loader.load(ctx, withDevices|withTargets)
	if err != nil {
		return "", err
	}
	if s.asJSON {
		encoded, err := json.Marshal(v)
		return string(encoded) + "\n", err
	}
	return heading(v) + display.Status(&v.Devices, v.Targets, s.tool.useColor()), nil
}

// printRepeatedly continues after an error from the collector, so that it survives a collector restart.
func (s *statusOptions) printRepeatedly(command *cobra.Command) error {
	ctx := command.Context()
	for {
		text, loadErr := s.render(ctx)
		if ctx.Err() != nil {
			return nil
		}
		switch {
		case s.asJSON:
		case s.tool.outputIsTerminal():
			text = clearScreen + text
		case loadErr == nil:
			text += "\n"
		}
		if err := s.tool.print(text); err != nil {
			return err
		}
		if loadErr != nil {
			s.tool.printError(command, loadErr)
		}
		select {
		case <-time.After(s.interval):
		case <-ctx.Done():
			return nil
		}
	}
}

func heading(v *view) string {
	return fmt.Sprintf("%s  %s\n", v.Time.Local().Format(time.TimeOnly), printable.Text(v.source()))
}
