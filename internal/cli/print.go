package cli

import (
	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
)

func (t *Tool) printCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "print",
		Short:   "Read the file exporter's OTLP JSON from standard input, and print it as tables and events",
		Example: "  otelcol-devicehealth --config examples/terminal.yaml | devicehealth print",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := display.Stream(t.In, t.Out); err != nil {
				return runtimeError{err}
			}
			return nil
		},
	}
}
