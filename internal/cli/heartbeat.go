package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// beater is the heartbeat command. What is nil was not given.
type beater struct {
	whose                 owner
	beat                  client.Heartbeat
	stall, silence, grace *client.Duration
	pid, exitCode         *int
}

func (t *Tool) heartbeatCommand() *cobra.Command {
	b := &beater{}
	command := t.asking(&cobra.Command{
		Use:   "heartbeat TARGET",
		Short: "Tell the collector that a target is alive, and how far it has got",
		Long: `Tell the collector that a target is alive, and how far it has got.

With a timeout, a grace or a pid it first registers the target as a job of this user's. Giving the same
again changes nothing, so one line in a loop also outlasts a restart of the collector.
It prints nothing, unless the target's circuit breaker is not closed.`,
		Example: `  devicehealth heartbeat render --stall-timeout 5m --pid $$ --progress "$frame"
  devicehealth heartbeat render --quiet-for 20m
  devicehealth heartbeat render --exit-code 0`,
		Args:    needs("target"),
		PreRunE: func(*cobra.Command, []string) error { return b.validate() },
	}, &b.whose, b.send)
	flags := command.Flags()
	flags.Func("progress", "a running `total`, such as the step", optional(&b.beat.Progress, total))
	flags.Func("pending", "`true` or false: whether there is work to do", optional(&b.beat.Pending, truth))
	flags.Func("quiet-for", "`duration` of a pause to expect, such as a checkpoint", optional(&b.beat.QuietFor, duration))
	flags.Func("error", "report a fault of this `kind`: "+faultKinds(), optional(&b.beat.Error, faultKind))
	flags.Func("exit-code", "say that the job has ended with this `status`; any but 0 is a crash", optional(&b.exitCode, whole))
	flags.Func("stall-timeout", "register it, to stall after this `duration` with no progress", optional(&b.stall, duration))
	flags.Func("heartbeat-timeout", "register it, to fault after this `duration` with no heartbeat", optional(&b.silence, duration))
	flags.Func("startup-grace", "register it, with neither fault in this first `duration` (default 10m)", optional(&b.grace, duration))
	flags.Func("pid", "register it, to end when this `process` does", optional(&b.pid, whole))
	return command
}

func (b *beater) registers() bool {
	return b.stall != nil || b.silence != nil || b.grace != nil || b.pid != nil
}

func (b *beater) validate() error {
	if b.registers() && b.whose.uid != nil {
		return errors.New("a target can only be registered as one's own: leave out --user")
	}
	return nil
}

func (b *beater) send(ctx context.Context, collector *client.Client, args []string) (string, error) {
	id := args[0]
	if b.registers() {
		registration := client.Registration{StallTimeout: orZero(b.stall), HeartbeatTimeout: orZero(b.silence), StartupGrace: b.grace, PID: int32(orZero(b.pid))}
		if err := collector.Register(ctx, id, registration); err != nil {
			return "", err
		}
	}
	var breaker watchdog.Breaker
	var err error
	if b.exitCode == nil || b.beat != (client.Heartbeat{}) {
		breaker, err = collector.Heartbeat(ctx, id, b.beat)
	}
	if err == nil && b.exitCode != nil {
		err = collector.Finish(ctx, id, *b.exitCode)
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		return "", fmt.Errorf("%w: register it with --stall-timeout or --heartbeat-timeout, or name its --user", err)
	}
	if breaker.State != watchdog.BreakerClosed {
		return fmt.Sprintf("The circuit breaker is %s: %s", breaker.State, breaker.Reason), err
	}
	return "", err
}

// optional parses a flag whose absence means something other than its zero.
func optional[T any](to **T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		value, err := parse(strings.TrimSpace(text))
		*to = &value
		return err
	}
}

func orZero[T any](value *T) (zero T) {
	if value == nil {
		return zero
	}
	return *value
}

func total(text string) (uint64, error) {
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("give a whole number from 0")
	}
	return value, nil
}

func whole(text string) (int, error) {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("give a whole number")
	}
	return int(value), nil
}

func truth(text string) (bool, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("give true or false")
	}
	return value, nil
}

func duration(text string) (client.Duration, error) {
	value, err := time.ParseDuration(text)
	if err != nil {
		return 0, errors.New("give a duration with its unit, such as 30s")
	}
	return client.Duration(value), validate.OptionalDuration("it", value)
}

func faultKinds() string { return strings.Join(watchdog.FaultKindStrings(), ", ") }

func faultKind(text string) (watchdog.FaultKind, error) {
	kind, err := watchdog.FaultKindString(text)
	if err != nil {
		return 0, errors.New("give one of " + faultKinds())
	}
	return kind, nil
}
