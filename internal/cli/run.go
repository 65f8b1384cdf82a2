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
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

var remedies = map[string]run.Remedy{"report": run.Report, "stop": run.Stop, "restart": run.Restart}

func (t *Tool) runCommand() *cobra.Command {
	config := run.Config{In: t.In, Out: t.Out, Err: t.Err}
	command := &cobra.Command{
		Use:   "run --stall-timeout DURATION [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command, and report, stop or restart it when it stalls",
		Long: `Run a command, and report, stop or restart it when it stalls. It needs no root, configuration or collector.

Any output is progress, or with --progress-file any change to that file. Input, output, signals and the
exit status pass through. Time does not count while the command is stopped or its output is not being read.
If there is a collector, the command is one of its targets.

The exit status is the command's, 128 plus the signal that ended it, or
  124  it stalled and was stopped
  125  a mistake in this command line, or it exited with 0 and its output could not be written
  126  it cannot be run
  127  it was not found`,
		Example: `  devicehealth run --stall-timeout 10m -- python train.py
  devicehealth run --stall-timeout 2m --startup-grace 20m --on-stall restart --progress-file 'ckpt/*' -- ./train.sh`,
		DisableFlagsInUseLine: true,
	}
	flags := command.Flags()
	// What follows the command's name is the command's, with or without "--".
	flags.SetInterspersed(false)
	flags.DurationVar(&config.StallTimeout, "stall-timeout", 0, "how long it may make no progress (required)")
	flags.DurationVar(&config.StartupGrace, "startup-grace", 0, "time after each start in which it cannot stall, if it needs longer than the timeout to get going")
	flags.StringVar(&config.ProgressFile, "progress-file", "", "`path` or glob whose changes are progress, instead of the output")
	flags.Func("progress-match", "regular `expression`: only new lines of the progress file that match are progress", func(text string) (err error) {
		config.ProgressMatch, err = regexp.Compile(text)
		return err
	})
	flags.Func("on-stall", "`what` to do: report, stop or restart (default report)", func(word string) error {
		var known bool
		if config.OnStall, known = remedies[word]; !known {
			return errors.New("give report, stop or restart")
		}
		return nil
	})
	flags.IntVar(&config.MaxRestarts, "max-restarts", 3, "restarts in all, after which a stall stops it")
	flags.DurationVar(&config.StopTimeout, "stop-timeout", 30*time.Second, "time between SIGTERM and SIGKILL")
	flags.StringVar(&config.ID, "id", "", "its `name` as a target (default: the program's name and a pid)")

	command.RunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return errors.New("give a command to run, after --")
		}
		if config.Command = args; config.ID == "" {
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
		return errors.New("--stall-timeout is required: no default is safe, so give one longer than the command's longest pause")
	}
	if c.ProgressMatch != nil && c.ProgressFile == "" {
		return errors.New("--progress-match needs --progress-file")
	}
	if _, err := filepath.Match(c.ProgressFile, ""); err != nil {
		return fmt.Errorf("--progress-file is %q, which is no glob: %w", c.ProgressFile, err)
	}
	return errors.Join(
		validate.Duration("--stall-timeout", c.StallTimeout), validate.OptionalDuration("--startup-grace", c.StartupGrace),
		validate.OptionalDuration("--stop-timeout", c.StopTimeout), validate.Range("--max-restarts", c.MaxRestarts, 1, 1000), supervisor.CheckID(c.ID),
	)
}
