package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/evidence"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/jobs"
)

// explanation is one run of the explain command. It has a pid, a job or a target.
type explanation struct {
	tool   *Tool
	pid    int32
	job    string
	target string
	user   userFlag
	json   bool
	local  bool
}

func (t *Tool) explainCommand() *cobra.Command {
	x := &explanation{tool: t}
	command := &cobra.Command{
		Use:   "explain (--pid PID | --job ID | TARGET | -)",
		Short: "Show what each rank of a job is doing, and which one keeps the others waiting",
		Long: `Show what each rank of a job is doing, and which one keeps the others waiting. The job is not paused.
Python stacks need py-spy on the PATH. Only a TARGET needs a collector.
With -, merge the JSON reports of many hosts from standard input. Run srun as the job's user.`,
		Example: `  devicehealth explain --job 42
  srun --jobid 42 --overlap --ntasks-per-node 1 devicehealth explain --job 42 --json | devicehealth explain -`,
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	flags.Int32Var(&x.pid, "pid", 0, "explain the job that has this `process`")
	flags.StringVar(&x.job, "job", "", "explain the Slurm job, pod or container with this `id`")
	flags.BoolVar(&x.json, "json", false, "print JSON")
	flags.BoolVar(&x.local, "local", false, "use no collector, even if one is running")
	x.user.addTo(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		x.target = strings.Join(args, "")
		if err := x.validate(); err != nil {
			return err
		}
		found, err := x.collect(command.Context())
		if err != nil {
			return err
		}
		return t.print(x.format(found))
	}
	return command
}

func (x *explanation) validate() error {
	given := slices.DeleteFunc([]bool{x.pid != 0, x.job != "", x.target != ""}, func(set bool) bool { return !set })
	if len(given) != 1 || x.pid < 0 {
		return errors.New("give exactly one of --pid PID, --job ID, a target, and - for reports on standard input")
	}
	if x.local && x.target != "" {
		return errors.New("only a collector knows a target: remove --local, or give --pid or --job")
	}
	return nil
}

func (x *explanation) format(found *client.Evidence) string {
	if !x.json {
		return evidence.Text(found)
	}
	if task, err := strconv.Atoi(os.Getenv("SLURM_PROCID")); err == nil && task >= 0 && os.Getenv("SLURM_STEP_ID") != "" {
		return evidence.JSONOfTask(found, task)
	}
	return evidence.JSON(found)
}

func (x *explanation) collect(ctx context.Context) (*client.Evidence, error) {
	if x.target == "-" {
		return x.merge()
	}
	if x.local {
		return x.collectHere(ctx, nil)
	}
	var known client.Evidence
	var snapshots []device.Snapshot
	var refusal *client.Error
	err := x.tool.callCollector(ctx, &x.user, func(collector *client.Client) (err error) {
		if snapshots, err = collector.Devices(ctx); err == nil {
			known, err = x.ask(ctx, collector)
		}
		refusal, _ = errors.AsType[*client.Error](err)
		return err
	})
	if err == nil {
		return x.complete(ctx, &known, snapshots), nil
	}
	// The collector may be absent, older, or unable to see the job.
	if x.target == "" && (refusal == nil || refusal.Status == http.StatusNotFound) {
		return x.collectHere(ctx, snapshots)
	}
	if refusal != nil && refusal.Status == http.StatusNotFound {
		return nil, fmt.Errorf("%w: for a process use --pid, and for a job use --job", err)
	}
	return nil, err
}

func (x *explanation) ask(ctx context.Context, collector *client.Client) (client.Evidence, error) {
	switch {
	case x.pid != 0:
		return collector.ExplainProcess(ctx, x.pid)
	case x.job != "":
		return collector.ExplainJob(ctx, x.job)
	default:
		return collector.ExplainTarget(ctx, x.target)
	}
}

// collectHere reads the devices itself if it has no snapshots from a collector.
func (x *explanation) collectHere(ctx context.Context, snapshots []device.Snapshot) (*client.Evidence, error) {
	if snapshots == nil {
		snapshots = direct.Snapshots(ctx)
	}
	explainer := evidence.NewLocal(func(context.Context) []device.Snapshot { return snapshots })
	tracker := jobs.NewTracker(jobs.Settings{Root: explainer.Root, Snapshots: func() []device.Snapshot { return snapshots }})
	defer tracker.Close()
	if x.pid != 0 {
		request, err := tracker.EvidenceRequestOf(x.pid)
		if err != nil {
			return nil, runtimeError{err}
		}
		return explainer.Explain(ctx, request), nil
	}
	job, err := tracker.Find(x.job)
	if err != nil {
		return nil, runtimeError{fmt.Errorf("%s: %w; `devicehealth status` lists the jobs", x.job, err)}
	}
	return explainer.Explain(ctx, job.EvidenceRequest(explainer.Root)), nil
}

// complete collects again what the collector could not: this command may have py-spy, and the rights of the job's user.
func (x *explanation) complete(ctx context.Context, known *client.Evidence, snapshots []device.Snapshot) *client.Evidence {
	explainer := evidence.NewLocal(func(context.Context) []device.Snapshot { return snapshots })
	request := &evidence.Request{Subject: known.Subject}
	for _, p := range known.Processes {
		// In another pid namespace, the pid is another process's. Start times are known to a second.
		if here, ok := explainer.Root.Describe(ctx, p.PID, device.Process{}); ok && here.Started.Sub(p.Started).Abs() < 2*time.Second {
			request.PIDs = append(request.PIDs, p.PID)
		}
	}
	if len(known.Missing) == 0 || len(request.PIDs) == 0 {
		return known
	}
	found := explainer.Explain(ctx, request)
	if len(found.Missing) > len(known.Missing) || len(found.Groups) < len(known.Groups) {
		return known
	}
	evidence.AddKnown(found, known)
	return found
}

func (x *explanation) merge() (*client.Evidence, error) {
	reports, damaged, err := evidence.ReadReports(x.tool.In)
	if err != nil {
		return nil, runtimeError{fmt.Errorf("cannot read standard input: %w", err)}
	}
	if len(reports) == 0 {
		return nil, runtimeError{errors.New("standard input has no complete report: give it the output of `devicehealth explain --json`")}
	}
	merged := evidence.Merge(reports)
	if damaged > 0 {
		merged.Missing = append(merged.Missing, fmt.Sprintf("reports that were cut off or invalid: %d", damaged))
	}
	return merged, nil
}
