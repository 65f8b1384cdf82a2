// Command devicehealth is the operator's tool. It is also the NVIDIA probe of a
// collector that was built without cgo.
package main

import (
	"os"

	"github.com/spf13/cobra"

	_ "github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/reader"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/display"
)

func main() {
	root := &cobra.Command{
		Use:               "devicehealth",
		Short:             "Tools for the Device Health receiver",
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(&cobra.Command{
		Use:     "print",
		Short:   "Print the file exporter's OTLP JSON, from standard input, as tables and events",
		Example: "  otelcol-devicehealth --config examples/terminal.yaml | devicehealth print",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return display.Stream(cmd.InOrStdin(), cmd.OutOrStdout()) },
	})
	if root.Execute() != nil {
		os.Exit(1)
	}
}
