package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/run"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/supervisor/progress"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

var stallActions = map[string]run.Action{"report": run.Report, "stop": run.Stop, "restart": run.Restart}

func (t *Tool) runCommand() *cobra.Command {
	config := run.Config{In: t.In, Out: t.Out, Err: t.Err}
	command := &cobra.Command{
		Use:   "run --stall-timeout DURATION [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command, and report, stop or restart it when it stalls",
		Long: `Run a command, and report, stop or restart it when it stalls. It needs no root, configuration or collector.

Any output of the command counts as progress, or with --progress-match only matching lines. With --progress-file,
changes to that file count instead. At a stall, it prints what each rank is doing, and which one is the suspect.
Input, output, signals and the exit status pass through. The stall timeout is paused while the command is
suspended as a whole (for example by Ctrl-Z) or its output is not being read. If a collector is running,
the command is reported to it as a target.

The exit status is the command's own, 128 plus the number of the signal that ended it, or:
  124  the command stalled and was stopped
  125  this command line is invalid, or the command exited with 0 but its output could not be written
  126  the command cannot be run
  127  the command was not found`,
		Example: `  devicehealth run --stall-timeout 10m --progress-match 'step \d+' -- python train.py
  devicehealth run --stall-timeout 2m --startup-grace 20m --on-stall restart --progress-file 'ckpt/*' -- ./train.sh`,
		DisableFlagsInUseLine: true,
	}
	flags := command.Flags()
	// All arguments after the command's name belong to the command, with or without "--".
	flags.SetInterspersed(false)
	flags.DurationVar(&config.StallTimeout, "stall-timeout", 0, "how long the command may make no progress (required)")
	flags.DurationVar(&config.StartupGrace, "startup-grace", 0, "time after each start during which no stall is reported, for a command that starts slowly")
	flags.StringVar(&config.ProgressFile, "progress-file", "", "`path` or glob of files whose changes count as progress, instead of the output")
	flags.Func("progress-match", "regular `expression`: only matching lines of the output, or of the progress file, count as progress", func(text string) (err error) {
		config.ProgressMatch, err = regexp.Compile(text)
		return err
	})
	flags.Func("on-stall", "`action` when the command stalls: report, stop or restart (default report)", func(name string) error {
		action, known := stallActions[name]
		if !known {
			return errors.New("give report, stop or restart")
		}
		config.OnStall = action
		return nil
	})
	flags.StringVar(&config.OnStallCommand, "on-stall-command", "", "shell `command` to run at each stall, before any stop; its standard input is the evidence, as JSON")
	flags.DurationVar(&config.OnStallTimeout, "on-stall-timeout", 30*time.Second, "time limit for --on-stall-command")
	flags.IntVar(&config.MaxRestarts, "max-restarts", 3, "total number of restarts; the next stall stops the command")
	flags.DurationVar(&config.StopTimeout, "stop-timeout", 30*time.Second, "time between SIGTERM and SIGKILL")
	flags.StringVar(&config.ID, "id", "", "target `name` in messages and at the collector (default: the program's name and a pid)")

	command.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return errors.New("give a command to run, after --")
		}
		config.Command = args
		if config.ID == "" {
			config.ID = fmt.Sprintf("%.50s-%d", printable.Text(filepath.Base(args[0])), os.Getpid())
		}
		if err := validateRun(&config); err != nil {
			return err
		}
		config.Sockets, config.SocketNamed = t.sockets()
		t.status = run.Run(command.Context(), &config)
		return nil
	}
	return command
}

func validateRun(c *run.Config) error {
	if c.StallTimeout == 0 {
		return errors.New("--stall-timeout is required: give a duration longer than the command's longest normal pause")
	}
	return errors.Join(
		progress.CheckGlob("--progress-file", c.ProgressFile),
		validate.Duration("--stall-timeout", c.StallTimeout),
		validate.OptionalDuration("--startup-grace", c.StartupGrace),
		validate.OptionalDuration("--stop-timeout", c.StopTimeout),
		validate.Duration("--on-stall-timeout", c.OnStallTimeout),
		validate.Range("--max-restarts", c.MaxRestarts, 1, 1000),
		supervisor.CheckID(c.ID),
	)
}
