package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// heartbeatOptions holds the flags of the heartbeat command. A field is nil if its flag was not given.
type heartbeatOptions struct {
	user                                         userFlag
	heartbeat                                    client.Heartbeat
	stallTimeout, heartbeatTimeout, startupGrace *client.Duration
	pid, exitCode                                *int
}

func (t *Tool) heartbeatCommand() *cobra.Command {
	o := &heartbeatOptions{}
	command := t.withRequest(&cobra.Command{
		Use:   "heartbeat TARGET",
		Short: "Report to the collector that a target is alive, and its progress",
		Long: `Report to the collector that a target is alive, and its progress.

With --stall-timeout, --heartbeat-timeout, --startup-grace or --pid, it first registers the target as a
job of this user. Registering again with the same values changes nothing, so the same line in a loop
keeps working after the collector restarts.
It prints nothing unless the target's circuit breaker is open or half open.`,
		Example: `  devicehealth heartbeat render --stall-timeout 5m --pid $$ --progress "$frame"
  devicehealth heartbeat render --quiet-for 20m
  devicehealth heartbeat render --exit-code 0`,
		Args:    requireOneArg("target"),
		PreRunE: func(*cobra.Command, []string) error { return o.validate() },
	}, &o.user, o.send)
	flags := command.Flags()
	flags.Func("progress", "a running `total`, such as the step number", optionalFlag(&o.heartbeat.Progress, parseTotal))
	flags.Func("pending", "whether there is work to do: `true`, false, or the number of waiting items", optionalFlag(&o.heartbeat.Pending, parsePending))
	flags.Func("quiet-for", "`duration` of an expected pause, such as a checkpoint", optionalFlag(&o.heartbeat.QuietFor, parseDuration))
	flags.Func("error", "report a fault of this `kind`: "+faultKinds(), optionalFlag(&o.heartbeat.Error, parseFaultKind))
	flags.Func("exit-code", "report that the job has ended with this exit `status`; nonzero counts as a crash", optionalFlag(&o.exitCode, parseInt))
	flags.Func("stall-timeout", "register the target; report a stall after this `duration` with no progress", optionalFlag(&o.stallTimeout, parseDuration))
	flags.Func("heartbeat-timeout", "register the target; report a fault after this `duration` with no heartbeat", optionalFlag(&o.heartbeatTimeout, parseDuration))
	flags.Func("startup-grace", "register the target; report no stall or missing heartbeat for this `duration` after it starts (default 10m)", optionalFlag(&o.startupGrace, parseDuration))
	flags.Func("pid", "register the target; the job ends when the process with this `id` exits", optionalFlag(&o.pid, parseInt))
	return command
}

func (o *heartbeatOptions) hasRegistration() bool {
	return o.stallTimeout != nil || o.heartbeatTimeout != nil || o.startupGrace != nil || o.pid != nil
}

func (o *heartbeatOptions) validate() error {
	if o.hasRegistration() && o.user.uid != nil {
		return errors.New("you cannot register a target for another user: remove --user")
	}
	return nil
}

func (o *heartbeatOptions) send(ctx context.Context, collector *client.Client, args []string) (string, error) {
	id := args[0]
	if o.hasRegistration() {
		registration := client.Registration{StallTimeout: orZero(o.stallTimeout), HeartbeatTimeout: orZero(o.heartbeatTimeout), StartupGrace: o.startupGrace, PID: int32(orZero(o.pid))}
		if err := collector.Register(ctx, id, registration); err != nil {
			return "", err
		}
	}
	var breaker watchdog.Breaker
	var err error
	if o.exitCode == nil || o.heartbeat != (client.Heartbeat{}) {
		breaker, err = collector.Heartbeat(ctx, id, o.heartbeat)
	}
	if err == nil && o.exitCode != nil {
		err = collector.Finish(ctx, id, *o.exitCode)
	}
	if apiErr, ok := errors.AsType[*client.Error](err); ok && apiErr.Status == http.StatusNotFound {
		return "", fmt.Errorf("%w: register it with --stall-timeout or --heartbeat-timeout, or give its owner with --user", err)
	}
	if breaker.State != watchdog.BreakerClosed {
		return fmt.Sprintf("The circuit breaker is %s: %s", breaker.State, breaker.Reason), err
	}
	return "", err
}
