// Package cli implements the commands of the devicehealth program.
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

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/run"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	socketEnvVar = "DEVICEHEALTH_SOCKET"

	exitFailure = 1
	// exitUsage equals check's status for "unknown", so that a script does not treat a typing mistake as a broken node.
	exitUsage = 2
)

// Tool holds the settings and streams of one run of the program.
type Tool struct {
	Version string
	// Sockets lists where to look for a collector if the user gives no socket.
	Sockets      locate.Sockets
	In, Out, Err *os.File

	socket string
	// status is the exit status of a command that returns no error.
	status int
}

// runtimeError marks an error that is not a usage error.
type runtimeError struct{ error }

// Execute runs a command line, and returns its exit status.
func (t *Tool) Execute(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:     "devicehealth",
		Short:   "Show and check the health of this host's devices, and watch workloads for crashes and stalls",
		Version: cmp.Or(t.Version, "unknown"), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&t.socket, "socket", "", "`path` of the collector's API socket (default: $"+socketEnvVar+", then this user's socket, then the system socket)")
	runCommand := t.runCommand()
	root.AddCommand(t.statusCommand(), t.checkCommand(), t.doctorCommand(), runCommand, t.explainCommand(), t.heartbeatCommand(), t.printCommand())
	root.AddCommand(t.eventsCommand(), t.reportCommand(), t.testCommand(), t.slurmCommand())
	root.AddCommand(t.controlCommands()...)
	if len(args) == 0 {
		args = slurmArgs()
	}
	root.SetArgs(append([]string{}, args...))
	root.SetOut(t.Out)
	root.SetErr(t.Err)

	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return t.status
	}
	t.printError(command, err)
	if _, failed := errors.AsType[runtimeError](err); failed {
		return exitFailure
	}
	fmt.Fprintf(t.Err, "See '%s --help'.\n", command.CommandPath())
	if command == runCommand {
		return run.StatusOwnFailure
	}
	return exitUsage
}

func (t *Tool) printError(command *cobra.Command, err error) {
	for line := range strings.Lines(err.Error()) {
		line = strings.TrimSpace(line)
		if line != "" {
			fmt.Fprintf(t.Err, "%s: %s\n", command.CommandPath(), printable.Text(line))
		}
	}
}

func (t *Tool) print(text string) error {
	if _, err := io.WriteString(t.Out, text); err != nil {
		return runtimeError{err}
	}
	return nil
}

func (t *Tool) outputIsTerminal() bool {
	return term.IsTerminal(int(t.Out.Fd())) && os.Getenv("TERM") != "dumb"
}

func (t *Tool) useColor() bool { return t.outputIsTerminal() && os.Getenv("NO_COLOR") == "" }

// requireOneArg is like cobra.ExactArgs(1), but its error names the missing argument.
func requireOneArg(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 || args[0] == "" {
			return fmt.Errorf("give one %s", what)
		}
		return nil
	}
}
