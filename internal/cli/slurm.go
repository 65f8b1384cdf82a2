package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/devicetest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/slurm"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

const (
	slurmNodeEnvVar = "SLURMD_NODENAME"
	// slurmPath is added to PATH, which slurmd does not set.
	slurmPath = "/usr/local/bin:/usr/bin:/bin:/opt/slurm/bin"
	// slurmTimeout is less than the 60 s after which slurmd kills a health check.
	slurmTimeout = 50 * time.Second
)

func (t *Tool) slurmCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "slurm",
		Short: "Drain this Slurm node while its devices are unfit, and resume it afterward",
		Long: `Drain this Slurm node while its devices are unfit, and resume it afterward.

The reason of the drain is the diagnosis, as in "devicehealth: GPU 3 Xid 79 ...". Only such a drain is resumed or changed.
If the collector does not answer or cannot read the devices, they are read directly.`,
		Example: "  devicehealth slurm health-check --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("give health-check, prolog, epilog or requeue")
		},
		PersistentPreRunE: func(*cobra.Command, []string) error {
			return os.Setenv("PATH", strings.TrimPrefix(os.Getenv("PATH")+":"+slurmPath, ":"))
		},
	}
	command.AddCommand(
		t.slurmHookCommand(slurm.HealthCheck, "health-check", "Drain or resume the node, as Slurm's HealthCheckProgram"),
		t.slurmHookCommand(slurm.Prolog, "prolog", "Drain an unfit node and requeue the job that is about to start, as Slurm's Prolog"),
		t.slurmHookCommand(slurm.Epilog, "epilog", "Drain or resume the node after a job, as Slurm's Epilog"),
		t.slurmRequeueCommand(),
	)
	return command
}

// slurmArgs returns the arguments for a slurmd that has run this program with none, which is all that slurm.conf allows.
func slurmArgs() []string {
	switch context := os.Getenv("SLURM_SCRIPT_CONTEXT"); {
	case context == "prolog_slurmd", context == "epilog_slurmd":
		return []string{"slurm", strings.TrimSuffix(context, "_slurmd")}
	case os.Getenv(slurmNodeEnvVar) != "" && os.Getenv("SLURM_JOB_ID") == "":
		return []string{"slurm", "health-check"}
	default:
		return nil
	}
}

func (t *Tool) slurmHookCommand(kind slurm.Kind, name, short string) *cobra.Command {
	command := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs}
	loader := t.newViewLoaderWithTimeout(command, slurmTimeout)
	hook := &slurm.Hook{Kind: kind}
	flags := command.Flags()
	flags.BoolVar(&hook.DryRun, "dry-run", false, "print what would be done, and change nothing")
	test := flags.Bool("test", false, "resume the node only after its GPUs have passed a quick test")
	flags.StringVar(&hook.Node, "node", "", "Slurm's `name` for this node (default: $"+slurmNodeEnvVar+", then the node with this host name)")
	flags.Func("gpus", "`number` of GPUs that the node must have; 0 for any (default: those in its Gres)", optionalFlag(&hook.GPUs, parseInt))
	flags.StringVar(&hook.LockFile, "lock-file", "/run/devicehealth-slurm.lock", "`path` of the file through which runs wait for each other")

	command.RunE = func(*cobra.Command, []string) error {
		if orZero(hook.GPUs) < 0 || strings.ContainsAny(hook.Node, ",[ ") || strings.EqualFold(hook.Node, "all") {
			return errors.New("give --gpus a number from 0, and --node the name of one node")
		}
		hook.Node = cmp.Or(hook.Node, os.Getenv(slurmNodeEnvVar))
		// A heterogeneous job can be requeued only as a whole.
		hook.JobID = cmp.Or(os.Getenv("SLURM_HET_JOB_ID"), os.Getenv("SLURM_JOB_ID"))
		hook.Timeout = loader.direct.Timeout
		t.connectHookOutput(hook, name)
		loader.connectHook(hook, *test)
		t.status = hook.Run(command.Context())
		return nil
	}
	return command
}

func (t *Tool) slurmRequeueCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "requeue JOB",
		Short: "Requeue one job, and never the other tasks of its array, as the restart command of watchdog.jobs",
		Args:  requireOneArg("job id"),
		RunE: func(command *cobra.Command, args []string) error {
			// The collector puts the output in the event of the restart.
			hook := &slurm.Hook{JobID: args[0], Timeout: slurmTimeout, Log: func(line string) { fmt.Fprintln(t.Out, printable.Text(line)) }}
			if err := hook.Requeue(command.Context()); err != nil {
				return runtimeError{err}
			}
			return nil
		},
	}
}

// connectHookOutput also uses the system log, because slurmd discards the output of a program that succeeds.
func (t *Tool) connectHookOutput(hook *slurm.Hook, name string) {
	hook.Print = func(line string) { fmt.Fprintln(t.Out, printable.Text(line)) }
	hook.Log = func(lines string) {
		for line := range strings.SplitSeq(lines, "\n") {
			hook.Print(line)
			if !hook.DryRun {
				slurm.Syslog("slurm " + name + ": " + printable.Text(line))
			}
		}
	}
}

// connectHook gives a hook its sources of devices, and the test.
func (l *viewLoader) connectHook(hook *slurm.Hook, test bool) {
	var socket string
	hook.AskCollector = func(ctx context.Context) (client.Devices, error) {
		v := l.findCollector(ctx)
		if v.noCollector != nil {
			return client.Devices{}, v.noCollector
		}
		socket = v.Socket
		err := l.fetch(ctx, v, withDevices)
		return v.Devices, describeError(socket, err)
	}
	// With PrologFlags=RunInJob, the job's cgroup hides the other GPUs.
	if host.Root("/").SlurmJobOf(int32(os.Getpid())) == "" {
		hook.ReadDirectly = func(ctx context.Context, timeout time.Duration) client.Devices {
			settings := l.direct
			settings.Timeout = timeout
			return direct.Read(ctx, settings)
		}
	}
	if !test {
		return
	}
	hook.Test = func(ctx context.Context, devices *client.Devices, readDirectly bool) *devicetest.Report {
		request := &devicetest.Request{Host: devices, RootPath: l.direct.RootPath}
		if !readDirectly {
			request.Collector = client.New(socket)
			defer request.Collector.Close()
		}
		return devicetest.Run(ctx, request)
	}
}
