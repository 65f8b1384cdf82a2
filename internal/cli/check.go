package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/check"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

var checkStatuses = map[check.Outcome]int{check.Fit: 0, check.Unfit: 1, check.Unknown: 2}

// checker is the check command.
type checker struct {
	*Tool
	viewer          *viewer
	criteria        check.Criteria
	targets         []string
	whose           owner
	best, unknownOK bool
}

func (t *Tool) checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Say in one line, and by the exit status, whether devices are fit for work",
		Long: `Say in one line, and by the exit status, whether devices are fit for work.

  0  fit
  1  unfit: degraded or failed, past a limit that was given, or a target at fault
  2  unknown: no GPU, a backend that is down, stale data, no answer, or a mistake in the command

It checks every GPU, or with --target alone only the targets. With no collector it reads the devices itself.`,
		Example: `  devicehealth check --device "$SLURM_JOB_GPUS" --unknown-ok
  devicehealth check --target vllm
  gpu=$(devicehealth check --best --min-score 0.8) && CUDA_VISIBLE_DEVICES=$gpu python train.py`,
		Args: cobra.NoArgs,
	}
	c, flags := &checker{Tool: t, viewer: t.viewerFor(command)}, command.Flags()
	flags.Func("device", "`devices` to check, by id, PCI address or NVIDIA index; repeat it or use commas (default: every GPU)", func(list string) error {
		c.criteria.Names = append(c.criteria.Names, strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
		return nil
	})
	flags.StringArrayVar(&c.targets, "target", nil, "`id` of a watchdog target that must not be at fault; repeat it for more")
	c.whose.addTo(command)
	flags.Func("min-score", "lowest `score` that is fit, from 0 to 1; load lowers the score", limit(&c.criteria.MinScore, 1))
	flags.Func("max-temperature", "highest core temperature that is fit, in `Celsius`", limit(&c.criteria.MaxTemperature, 150))
	flags.BoolVar(&c.criteria.Strict, "strict", false, "a predicted failure is also unfit")
	flags.BoolVar(&c.unknownOK, "unknown-ok", false, "exit with 0 when the answer is unknown")
	flags.BoolVar(&c.best, "best", false, "print only the id of the fittest device, and fail only if none is fit")

	command.RunE = func(*cobra.Command, []string) error {
		if c.best && (c.unknownOK || len(c.targets) > 0) {
			return errors.New("--best picks a device that is known to be fit: leave out --unknown-ok and --target")
		}
		if c.whose.uid != nil && len(c.targets) == 0 {
			return errors.New("--user says whose target is meant: add --target")
		}
		c.criteria.WithInstances = c.best
		var parts part
		if len(c.targets) > 0 {
			parts = targets
		}
		if parts == 0 || slices.ContainsFunc([]string{"device", "min-score", "max-temperature", "strict"}, flags.Changed) {
			parts |= devices
		}
		v, err := c.viewer.view(command.Context(), parts)
		if err != nil {
			c.answer(check.Finding{Outcome: check.Unknown, Reason: err.Error()})
		} else if id := c.criteria.Best(&v.Devices); c.best && id != "" {
			fmt.Fprintln(t.Out, printable.Text(id))
		} else {
			c.answer(c.judge(v, parts))
		}
		return nil
	}
	return command
}

func limit(to **float64, highest float64) func(string) error {
	return func(text string) error {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("give a number from 0 to %v", highest)
		}
		*to = &value
		return validate.Range("it", value, 0, highest)
	}
}

func (c *checker) judge(v *view, parts part) check.Finding {
	var findings []check.Finding
	if parts&devices != 0 {
		findings = c.criteria.Devices(&v.Devices)
	}
	if c.whose.uid != nil {
		v.Targets = slices.DeleteFunc(v.Targets, func(t watchdog.TargetStats) bool { return t.Scope != fmt.Sprint(*c.whose.uid) })
	}
	for _, id := range c.targets {
		finding := check.Target(v.Targets, id, strconv.Itoa(os.Geteuid()), "")
		if v.absence != nil {
			finding.Reason = fmt.Sprintf("only a collector knows of target %q, and %v", id, v.absence)
		}
		findings = append(findings, finding)
	}
	sum := check.Sum(findings)
	if v.absence != nil && parts&devices != 0 {
		sum.Reason += " [" + directBasis + "]"
	}
	return sum
}

func (c *checker) answer(finding check.Finding) {
	out := c.Out
	if c.best {
		// Whatever is on standard output will be taken for a device.
		out = c.Err
	}
	fmt.Fprintf(out, "%s: %s\n", finding.Outcome, printable.Text(finding.Reason))
	if finding.Outcome != check.Unknown || !c.unknownOK {
		c.status = checkStatuses[finding.Outcome]
	}
}
