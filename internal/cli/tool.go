// Package cli is the commands of devicehealth.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/run"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	socketVariable = "DEVICEHEALTH_SOCKET"

	statusFailed = 1
	// statusUsage is also check's "unknown", so that a mistyped prolog does not pass for a broken node.
	statusUsage = 2
)

// Tool is one run of the program.
type Tool struct {
	Version string
	// Sockets is where to look for a collector when none is named.
	Sockets      locate.Sockets
	In, Out, Err *os.File

	socket string
	// status is the exit status of a command that has said all it has to.
	status int
}

// failure is an error that is not in how the command was typed.
type failure struct{ error }

// Execute runs a command line, and returns its exit status.
func (t *Tool) Execute(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:     "devicehealth",
		Short:   "Show and check the health of this host's devices, and watch the work on them",
		Version: cmp.Or(t.Version, "unknown"), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&t.socket, "socket", "", "`path` of the collector's API (default: $"+socketVariable+", else this user's own socket, else the system's)")
	runCommand := t.runCommand()
	root.AddCommand(t.statusCommand(), t.checkCommand(), t.doctorCommand(), runCommand, t.heartbeatCommand(), t.printCommand())
	root.AddCommand(t.controlCommands()...)
	root.SetArgs(append([]string{}, args...))
	root.SetOut(t.Out)
	root.SetErr(t.Err)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return t.status
	}
	t.complain(command, err)
	if _, failed := errors.AsType[failure](err); failed {
		return statusFailed
	}
	fmt.Fprintf(t.Err, "See '%s --help'.\n", command.CommandPath())
	if command == runCommand {
		return run.StatusOwnFailure
	}
	return statusUsage
}

func (t *Tool) complain(command *cobra.Command, err error) {
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintf(t.Err, "%s: %s\n", command.CommandPath(), printable.Text(line))
		}
	}
}

func (t *Tool) print(text string) error {
	if _, err := io.WriteString(t.Out, text); err != nil {
		return failure{err}
	}
	return nil
}

func (t *Tool) onTerminal() bool {
	return term.IsTerminal(int(t.Out.Fd())) && os.Getenv("TERM") != "dumb"
}

func (t *Tool) colour() bool { return t.onTerminal() && os.Getenv("NO_COLOR") == "" }

// needs is cobra.ExactArgs(1) that says what is wanted.
func needs(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("give one %s", what)
		}
		return nil
	}
}

func (t *Tool) printCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "print",
		Short:   "Print the file exporter's OTLP JSON, from standard input, as tables and events",
		Example: "  otelcol-devicehealth --config examples/terminal.yaml | devicehealth print",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := display.Stream(t.In, t.Out); err != nil {
				return failure{err}
			}
			return nil
		},
	}
}
