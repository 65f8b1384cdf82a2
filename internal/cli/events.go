package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/display"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/timetext"
)

const (
	// followInterval is the least time between two requests of --follow, and followRetryDelay the time after a failed one.
	followInterval   = 50 * time.Millisecond
	followRetryDelay = time.Second
)

// eventsOptions holds the flags of the events command.
type eventsOptions struct {
	tool           *Tool
	command        *cobra.Command
	query          client.EventQuery
	follow, asJSON bool
	// lastWarning keeps a lasting problem from being printed again.
	lastWarning string
}

func (t *Tool) eventsCommand() *cobra.Command {
	o := &eventsOptions{tool: t}
	o.command = &cobra.Command{
		Use:   "events",
		Short: "Show past verdicts, errors and faults, and follow new ones",
		Long: `Show the collector's history of events, oldest first. Without --since or --limit, it shows the newest 1,000.
With storage in the collector's configuration, the history survives restarts and reboots.
Users other than root and the collector's see the events of devices, and of their own jobs and targets.`,
		Example: "  devicehealth events --since 12h\n  devicehealth events --since 'yesterday 18:00' --device 3\n  devicehealth events --follow --json",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return o.validate() },
		RunE: func(command *cobra.Command, _ []string) error {
			return t.callCollector(command.Context(), nil, o.run)
		},
	}
	flags := o.command.Flags()
	flags.Func("since", "show events from this `time` on: 12h, '2 days ago', yesterday, 22:00, '2027-01-03 22:00'", timeFlag(&o.query.Since))
	flags.Func("until", "show events up to this `time`, given as for --since", timeFlag(&o.query.Until))
	flags.StringSliceVar(&o.query.Devices, "device", nil, "show only the events of these `devices`, by index, id, PCI address or model; a device may be gone")
	flags.IntVarP(&o.query.Limit, "limit", "n", 0, "show only this `number` of the newest events")
	flags.BoolVarP(&o.follow, "follow", "f", false, "then show new events until interrupted")
	flags.BoolVar(&o.asJSON, "json", false, "print each event as one line of JSON, with all its attributes")
	return o.command
}

func timeFlag(to *time.Time) func(string) error {
	return func(text string) (err error) {
		*to, err = timetext.Parse(text, time.Now())
		return err
	}
}

func (o *eventsOptions) validate() error {
	switch q := &o.query; {
	case o.command.Flags().Changed("limit") && q.Limit < 1:
		return fmt.Errorf("--limit is %d: give 1 or more", q.Limit)
	case o.follow && !q.Until.IsZero():
		return errors.New("--follow shows events with no end: remove --follow or --until")
	case !q.Until.IsZero() && q.Until.Before(q.Since):
		return fmt.Errorf("--until is %s, which is before --since: give a later time", q.Until.Local().Format(time.DateTime))
	default:
		return requireDevices(o.command, q.Devices)
	}
}

// requireDevices refuses an empty --device, as from an unset variable, which would select every device.
func requireDevices(command *cobra.Command, devices []string) error {
	if command.Flags().Changed("device") && (len(devices) == 0 || slices.Contains(devices, "")) {
		return errors.New("--device is empty: give an index, an id or a PCI address")
	}
	return nil
}

func (o *eventsOptions) run(collector *client.Client) error {
	ctx := o.command.Context()
	count, earlier := 0, false
	for page, err := range eventPages(ctx, collector, &o.query) {
		if err != nil {
			return err
		}
		if o.print(&page) != nil {
			return nil
		}
		count += len(page.Events)
		earlier = earlier || page.Earlier
	}
	switch {
	case o.follow:
		o.printNew(ctx, collector)
	case earlier && o.query.Limit == 0:
		o.warn("there are earlier events: give --since or --limit to see them")
	case count == 0 && !o.asJSON:
		o.warn("there are no such events")
	}
	return nil
}

// eventPages yields the answers to a query until there are no more, and advances the query past each of them.
func eventPages(ctx context.Context, collector *client.Client, query *client.EventQuery) iter.Seq2[client.Events, error] {
	return func(yield func(client.Events, error) bool) {
		for {
			page, err := collector.Events(ctx, *query)
			if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Message == "404 Not Found" {
				err = errors.New("it keeps no history of events: upgrade it, and restart it")
			}
			query.After = cmp.Or(page.Next, query.After)
			if !yield(page, err) || !page.More {
				return
			}
		}
	}
}

// printNew continues after an error from the collector, so that it survives a restart of the collector.
func (o *eventsOptions) printNew(ctx context.Context, collector *client.Client) {
	o.query.Wait = true
	for ctx.Err() == nil {
		delay := followInterval
		for page, err := range eventPages(ctx, collector, &o.query) {
			if err != nil && ctx.Err() == nil {
				o.warn("waiting for the collector, which does not answer")
				delay = followRetryDelay
			} else if err == nil && o.print(&page) != nil {
				return
			}
		}
		time.Sleep(delay)
	}
}

// print reports its own error, which is not the collector's.
func (o *eventsOptions) print(page *client.Events) error {
	if page.Incomplete == "" {
		o.lastWarning = ""
	} else {
		o.warn("stored events are missing, because they cannot be read: " + page.Incomplete)
		o.tool.status = exitFailure
	}
	format := display.Events
	if o.asJSON {
		format = display.EventsAsJSON
	}
	err := o.tool.print(format(page.Events))
	if err != nil {
		o.warn(err.Error())
		o.tool.status = exitFailure
	}
	return err
}

func (o *eventsOptions) warn(text string) {
	if text != o.lastWarning {
		o.tool.printError(o.command, errors.New(text))
	}
	o.lastWarning = text
}
