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
)

// sockets returns where to look for a collector, and whether the user named the place.
func (t *Tool) sockets() (sockets locate.Sockets, named bool) {
	if socket := cmp.Or(t.socket, os.Getenv(socketVariable)); socket != "" {
		return locate.Sockets{strings.TrimPrefix(socket, "unix://")}, true
	}
	return t.Sockets, false
}

// ask makes requests of the collector, about the targets of an owner if there is one.
func (t *Tool) ask(ctx context.Context, whose *owner, requests func(*client.Client) error) error {
	sockets, _ := t.sockets()
	socket, err := sockets.First(ctx)
	if err != nil {
		return failure{fmt.Errorf("%w: start one that has api in its configuration, or name its socket with --socket", err)}
	}
	collector := client.New(socket)
	defer collector.Close()
	if whose != nil && whose.uid != nil {
		collector = collector.ForUser(*whose.uid)
	}
	return explain(socket, requests(collector))
}

// explain puts a request's error in the terms of the command line.
func explain(socket string, err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return failure{errors.New(strings.Replace(err.Error(), refusal.Error(), strings.Replace(refusal.Message, "?user=UID", "--user", 1), 1))}
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return failure{fmt.Errorf("the collector at %s did not answer: %w", socket, err)}
}

// owner is the --user flag.
type owner struct{ uid *uint32 }

func (o *owner) addTo(command *cobra.Command) {
	command.Flags().Func("user", "the `user` who registered the target, if it is another's: a name or a number", func(name string) error {
		uid, err := host.User(name).ID()
		o.uid = &uid
		return err
	})
}
