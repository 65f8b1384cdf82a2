package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/configcheck"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

func (t *Tool) doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Show which devices and sensors can be read on this host, and how to fix problems",
		Long: `Show which devices and sensors can be read on this host, and how to fix problems.

If a collector is running, this shows what the collector can read. Use --local to see what this user can read.
The exit status is 1 if a backend or a device cannot be read, or if the systemd service is installed and down.
A missing sensor does not change the exit status.

With --config, it checks the collector's configuration instead, and names the lines that have a tab, a no-break space,
a code fence, smart quotes or the like. The exit status is 1 if the collector would refuse the configuration.`,
		Example: "  devicehealth doctor\n  devicehealth doctor --local --backends opencl\n  devicehealth doctor --config /etc/devicehealth/config.yaml",
		Args:    cobra.NoArgs,
	}
	loader := t.newViewLoader(command)
	var collectorArguments configcheck.Arguments
	flags := command.Flags()
	flags.StringArrayVar(&collectorArguments.Config, "config", nil, "check this configuration `file` of the collector; repeat it for each file that the collector gets")
	flags.StringArrayVar(&collectorArguments.Set, "set", nil, "with --config, a `setting` as for the collector's own flag")
	flags.StringArrayVar(&collectorArguments.FeatureGates, "feature-gates", nil, "with --config, `gates` as for the collector's own flag")
	command.RunE = func(*cobra.Command, []string) error {
		if len(collectorArguments.Config) > 0 {
			return t.checkConfig(command.Context(), collectorArguments)
		}
		v, err := loader.load(command.Context(), withDevices)
		if err != nil {
			return runtimeError{fmt.Errorf("%w: check that the collector is running and has api in its configuration, or read the devices with --local", err)}
		}
		text, allReadable := display.Doctor(&v.Devices, t.useColor())
		var outage string
		if v.noCollector != nil && !loader.local {
			if slices.Contains(t.Sockets, client.SystemSocket) {
				outage = serviceOutage(command.Context())
			}
			advice := cmp.Or(outage, "To get them, start a collector with api in its configuration.")
			text += fmt.Sprintf("\nHistory and the watchdog are not available: %s.\n%s\n", printable.Text(v.noCollector.Error()), advice)
		}
		if !allReadable || outage != "" {
			t.status = exitFailure
		}
		return t.print(heading(v) + text)
	}
	return command
}

func (t *Tool) checkConfig(ctx context.Context, arguments configcheck.Arguments) error {
	mistakes, err := configcheck.Check(ctx, arguments)
	var text strings.Builder
	switch {
	case err == nil:
		text.WriteString("The collector accepts the configuration.\n")
	case errors.Is(err, configcheck.ErrNoCollector):
		fmt.Fprintf(&text, "The configuration is valid YAML. Its settings were not checked: %v.\n", err)
	default:
		// The lines come last, because the collector's message can be long.
		return runtimeError{fmt.Errorf("%w\n%s", err, strings.Join(mistakes, "\n"))}
	}
	for _, mistake := range mistakes {
		fmt.Fprintf(&text, "Warning: %s\n", printable.Text(mistake))
	}
	return t.print(text.String())
}
