package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/locate"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// sockets returns where to look for a collector, and whether the user chose the socket explicitly.
func (t *Tool) sockets() (sockets locate.Sockets, explicit bool) {
	if socket := cmp.Or(t.socket, os.Getenv(socketEnvVar)); socket != "" {
		return locate.Sockets{strings.TrimPrefix(socket, "unix://")}, true
	}
	return t.Sockets, false
}

// callCollector finds the collector and calls requests with a client for it. user may be nil.
func (t *Tool) callCollector(ctx context.Context, user *userFlag, requests func(*client.Client) error) error {
	sockets, _ := t.sockets()
	socket, err := sockets.First(ctx)
	if err != nil {
		return runtimeError{fmt.Errorf("%w: start a collector with api in its configuration, or give its socket with --socket", err)}
	}
	collector := client.New(socket)
	defer collector.Close()
	if user != nil && user.uid != nil {
		collector = collector.ForUser(*user.uid)
	}
	return describeError(socket, requests(collector))
}

// describeError rewrites an API error for the command line: it drops the HTTP status, and names flags in place of
// query parameters.
func describeError(socket string, err error) error {
	if err == nil {
		return nil
	}
	if apiErr, ok := errors.AsType[*client.Error](err); ok {
		message := strings.Replace(apiErr.Message, "?user=UID", "--user", 1)
		// err may have added advice around the API error, which must be kept.
		return runtimeError{errors.New(strings.Replace(err.Error(), apiErr.Error(), message, 1))}
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return runtimeError{fmt.Errorf("the collector at %s did not answer: %w", socket, err)}
}

// userFlag is the --user flag. uid is nil if the flag was not given.
type userFlag struct{ uid *uint32 }

func (u *userFlag) addTo(command *cobra.Command) {
	command.Flags().Func("user", "the `user` who registered the target, as a name or a uid; needed only for another user's target", func(name string) error {
		uid, err := host.User(name).ID()
		u.uid = &uid
		return err
	})
}

// requestFunc sends a command's request to the collector. It returns the message to print on success.
type requestFunc func(ctx context.Context, collector *client.Client, args []string) (message string, err error)

// withRequest makes the command send a request to the collector. If user is not nil, it also adds the --user flag.
func (t *Tool) withRequest(command *cobra.Command, user *userFlag, send requestFunc) *cobra.Command {
	if user != nil {
		user.addTo(command)
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		return t.callCollector(command.Context(), user, func(collector *client.Client) error {
			message, err := send(command.Context(), collector, args)
			if err == nil && message != "" {
				fmt.Fprintln(t.Out, printable.Text(message))
			}
			return err
		})
	}
	return command
}
