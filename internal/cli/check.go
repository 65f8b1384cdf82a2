package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var checkExitStatuses = map[check.Outcome]int{check.Fit: 0, check.Unfit: 1, check.Unknown: 2}

// checkOptions holds the flags of the check command.
type checkOptions struct {
	tool            *Tool
	loader          *viewLoader
	criteria        check.Criteria
	targets         []string
	user            userFlag
	best, unknownOK bool
}

func (t *Tool) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Report whether devices are fit for work, in one line and in the exit status",
		Long: `Report whether devices are fit for work, in one line and in the exit status.

  0  fit
  1  unfit: a device is degraded, failed, missing or outside a given limit, the driver has failed, or a target has a fault
  2  unknown: no GPU was found, a backend cannot be read, the data is stale, the collector did not answer, or a usage error

By default it checks every GPU, NVSwitch and RDMA port. With --device it checks those devices, and what stops
every job: a missing GPU, the driver, the NVLink fabric or a failed switch. With --target and no device flags, it checks only the targets.
If no collector is running, it reads the devices directly.`,
		Example: `  devicehealth check --device 0,1 --unknown-ok
  devicehealth check --target vllm
  gpu=$(devicehealth check --best --min-score 0.8) && CUDA_VISIBLE_DEVICES=$gpu python train.py`,
		Args: cobra.NoArgs,
	}
	c := &checkOptions{tool: t, loader: t.newViewLoader(command)}
	flags := command.Flags()
	flags.Func("device", "`devices` to check, by id, PCI address, index or model; repeat the flag or use commas (default: every GPU, switch and port)", selectorsFlag(&c.criteria.Selectors))
	flags.StringArrayVar(&c.targets, "target", nil, "`id` of a watchdog target to check; repeat the flag for more targets")
	c.user.addTo(command)
	flags.Func("min-score", "lowest `score` that is fit, from 0 to 1; load lowers the score", limitFlag(&c.criteria.MinScore, 1))
	flags.Func("max-temperature", "highest temperature that is fit, in `Celsius`", limitFlag(&c.criteria.MaxTemperature, 150))
	flags.BoolVar(&c.criteria.Strict, "strict", false, "treat a predicted failure as unfit")
	flags.BoolVar(&c.unknownOK, "unknown-ok", false, "exit with 0 when the result is unknown")
	flags.BoolVar(&c.best, "best", false, "print only the id of the best device, and fail only if no device is fit")

	command.RunE = func(*cobra.Command, []string) error {
		if err := c.validate(); err != nil {
			return err
		}
		var parts viewParts
		if len(c.targets) > 0 {
			parts = withTargets
		}
		if len(c.targets) == 0 || slices.ContainsFunc([]string{"device", "min-score", "max-temperature", "strict"}, flags.Changed) {
			parts |= withDevices
		}
		c.run(command.Context(), parts)
		return nil
	}
	return command
}

func (c *checkOptions) validate() error {
	if c.best && (c.unknownOK || len(c.targets) > 0) {
		return errors.New("--best cannot be used with --unknown-ok or --target: it prints a device that is known to be fit")
	}
	if c.user.uid != nil && len(c.targets) == 0 {
		return errors.New("--user gives the owner of a target: add --target")
	}
	return nil
}

func (c *checkOptions) run(ctx context.Context, parts viewParts) {
	v, err := c.loader.load(ctx, parts)
	if err != nil {
		c.report(check.Finding{Outcome: check.Unknown, Reason: err.Error()})
		return
	}
	if c.best {
		c.criteria.IncludeMIGInstances = true
		if id := c.criteria.Best(&v.Devices); id != "" {
			fmt.Fprintln(c.tool.Out, printable.Text(id))
			return
		}
	}
	c.report(c.evaluate(v, parts))
}

func (c *checkOptions) evaluate(v *view, parts viewParts) check.Finding {
	var findings []check.Finding
	if parts&withDevices != 0 {
		findings = c.criteria.Devices(&v.Devices)
	}
	if c.user.uid != nil {
		v.Targets = slices.DeleteFunc(v.Targets, func(t watchdog.TargetStats) bool { return t.Scope != fmt.Sprint(*c.user.uid) })
	}
	for _, id := range c.targets {
		// Prefer this user's own target, and then a target from the configuration, which has no scope.
		finding := check.Target(v.Targets, id, strconv.Itoa(os.Geteuid()), "")
		if v.noCollector != nil {
			finding.Reason = fmt.Sprintf("checking target %q needs a collector, but %v", id, v.noCollector)
		}
		findings = append(findings, finding)
	}
	summary := check.Summarize(findings)
	if v.noCollector != nil && parts&withDevices != 0 {
		summary.Reason += " [" + directReadNote + "]"
	}
	return summary
}

// report prints the finding and sets the exit status.
func (c *checkOptions) report(finding check.Finding) {
	out := c.tool.Out
	if c.best {
		// A script treats anything on standard output as a device id.
		out = c.tool.Err
	}
	fmt.Fprintf(out, "%s: %s\n", finding.Outcome, printable.Text(finding.Reason))
	if finding.Outcome != check.Unknown || !c.unknownOK {
		c.tool.status = checkExitStatuses[finding.Outcome]
	}
}
