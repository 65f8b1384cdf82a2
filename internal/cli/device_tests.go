package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/devicetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
)

// longTestTimeout is the default of --timeout for the level full, and with the operator's commands.
const longTestTimeout = 30 * time.Minute

var testExitStatuses = map[devicetest.Outcome]int{devicetest.Passed: 0, devicetest.Failed: 1, devicetest.Unknown: 2}

// testOptions holds the flags of the test command.
type testOptions struct {
	tool    *Tool
	loader  *viewLoader
	request devicetest.Request
	json    bool
}

func (t *Tool) testCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "test",
		Short: "Run work on idle GPUs, and check their memory, arithmetic and speed",
		Long: `Run work on idle GPUs through OpenCL, and check their memory, arithmetic and speed.

  0  every device passed
  1  a device failed: a wrong value, a device error, a hang, or under 80% of its siblings' or its own earlier speed
  2  a device could not be tested, for example because it is in use, or a usage error

A collector records the results, and a device that failed gets the verdict test_failed.`,
		Example: `  devicehealth test
  devicehealth test --device 3 --level full --clear
  devicehealth test --command 'dcgmi diag -r 2 -i "$DEVICEHEALTH_INDEX"'`,
		Args: cobra.NoArgs,
	}
	o := &testOptions{tool: t, loader: t.newViewLoader(command)}
	flags := command.Flags()
	flags.Func("device", "`devices` to test, by id, PCI address, index or model; repeat the flag or use commas (default: every GPU)", selectorsFlag(&o.request.Selectors))
	flags.Func("level", "the test's `level`: quick takes seconds, and full covers most of the memory (default quick)", o.setLevel)
	flags.BoolVar(&o.request.Clear, "clear", false, "clear the latched faults of each device that passes; needs --level full")
	flags.StringArrayVar(&o.request.Commands, "command", nil, "shell `command` to run for each device, whose failure fails the test; repeat the flag for more commands")
	flags.BoolVar(&o.json, "json", false, "print the results as JSON")
	flags.Lookup("timeout").Usage = "time limit of the test; with --level full or --command, the default is 30m"
	command.RunE = func(*cobra.Command, []string) error {
		if err := o.validate(); err != nil {
			return err
		}
		timeout := o.loader.direct.Timeout
		if !flags.Changed("timeout") && (o.request.Level == device.TestFull || len(o.request.Commands) > 0) {
			timeout = longTestTimeout
		}
		o.print(o.run(command.Context(), timeout))
		return nil
	}
	return command
}

func (o *testOptions) setLevel(text string) (err error) {
	if o.request.Level, err = device.TestLevelString(strings.TrimSpace(text)); err != nil {
		return errors.New("give quick or full")
	}
	return nil
}

func (o *testOptions) validate() error {
	if o.request.Clear && o.request.Level != device.TestFull {
		return errors.New("only a full test can clear a device: add --level full")
	}
	if slices.ContainsFunc(o.request.Commands, func(line string) bool { return strings.TrimSpace(line) == "" }) {
		return errors.New("--command is empty: give a shell command")
	}
	return nil
}

func (o *testOptions) run(ctx context.Context, timeout time.Duration) *devicetest.Report {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if width, _, err := term.GetSize(int(o.tool.Err.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
		progress := display.StartProgress(o.tool.Err, width)
		defer progress.Stop()
		o.request.Progress = progress.Set
	}
	v, err := o.loader.load(ctx, withDevices)
	if err != nil {
		return devicetest.NewReport(o.request.Level, nil, err.Error())
	}
	if v.Socket != "" {
		o.request.Collector = client.New(v.Socket)
		defer o.request.Collector.Close()
	}
	o.request.Host = &v.Devices
	o.request.RootPath = o.loader.direct.RootPath
	o.request.OpenCLNamed = o.loader.direct.Backends != nil && o.loader.direct.Backends.OpenCL.HasValue()
	report := devicetest.Run(ctx, &o.request)
	if o.request.Clear && v.noCollector != nil {
		report.Reason += " [nothing was cleared, because no collector was used]"
	}
	return report
}

func (o *testOptions) print(report *devicetest.Report) {
	o.tool.status = testExitStatuses[report.Outcome]
	// The exit status has the result, even if it cannot be printed.
	if o.json {
		encoder := json.NewEncoder(o.tool.Out)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(report)
	} else {
		_ = o.tool.print(display.TestReport(report, o.tool.useColor()))
	}
}
