package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// view holds the devices and targets of the host. status --json prints it.
type view struct {
	// Socket is the path of the collector's socket. It is empty if the devices were read directly.
	Socket string `json:"socket,omitempty"`
	client.Devices
	Targets []watchdog.TargetStats `json:"targets"`

	// noCollector is the reason why no collector was used, or nil if one was.
	noCollector error
}

const directReadNote = "read directly, without the collector's stored state"

func (v *view) source() string {
	if v.Socket == "" {
		return directReadNote
	}
	return "from the collector at " + v.Socket
}

// viewLoader loads a view from a collector, or by reading the devices directly.
type viewLoader struct {
	tool     *Tool
	local    bool
	backends []string
	direct   direct.Settings
}

// newViewLoader adds the loader's flags and their validation to the command.
func (t *Tool) newViewLoader(command *cobra.Command) *viewLoader {
	return t.newViewLoaderWithTimeout(command, 90*time.Second)
}

func (t *Tool) newViewLoaderWithTimeout(command *cobra.Command, timeout time.Duration) *viewLoader {
	l := &viewLoader{tool: t}
	flags := command.Flags()
	flags.BoolVar(&l.local, "local", false, "read the devices directly, even if a collector is running")
	flags.StringVar(&l.direct.RootPath, "root-path", "/", "`directory` that holds the host's proc and sys, when reading directly")
	flags.StringSliceVar(&l.backends, "backends", nil, "`names` of the backends to read directly: "+backends.Choices()+" (default: those that a collector runs by default)")
	flags.DurationVar(&l.direct.Timeout, "timeout", timeout, "maximum time to wait for the result")
	command.PreRunE = func(*cobra.Command, []string) error { return l.validate() }
	return l
}

func (l *viewLoader) validate() error {
	if l.local && l.tool.socket != "" {
		return errors.New("--local does not use a collector: remove --local or --socket")
	}
	if root := l.direct.RootPath; root != "/" {
		l.direct.RootPath, _ = filepath.Abs(root)
		if !host.Root(root).HasProc() {
			return fmt.Errorf("--root-path is %q: give a directory that holds the host's proc and sys", root)
		}
	}
	if len(l.backends) > 0 {
		named, err := backends.Named(l.backends)
		if err != nil {
			return fmt.Errorf("--backends is %q: %w", strings.Join(l.backends, ","), err)
		}
		l.direct.Backends = named
	}
	return validate.Duration("--timeout", l.direct.Timeout)
}

// viewParts is the set of a view's parts that a command needs.
type viewParts uint8

const (
	withDevices viewParts = 1 << iota
	withTargets
)

// load reads the devices directly only with --local, or if no collector listens and the user gave no socket. A
// collector that listens but does not answer is an error: it may have a latched fault that a direct read would
// miss.
func (l *viewLoader) load(ctx context.Context, parts viewParts) (*view, error) {
	v := l.findCollector(ctx)
	if v.noCollector == nil {
		return v, describeError(v.Socket, l.fetch(ctx, v, parts))
	}
	if _, explicit := l.tool.sockets(); explicit && !l.local {
		return nil, runtimeError{v.noCollector}
	}
	if parts&withDevices != 0 {
		v.Devices = direct.Read(ctx, l.direct)
	}
	return v, nil
}

// findCollector returns an empty view, with the collector's socket or the reason why there is none.
func (l *viewLoader) findCollector(ctx context.Context) *view {
	v := &view{Targets: []watchdog.TargetStats{}, noCollector: errors.New("--local was given")}
	if !l.local {
		sockets, _ := l.tool.sockets()
		v.Socket, v.noCollector = sockets.First(ctx)
	}
	return v
}

func (l *viewLoader) fetch(ctx context.Context, v *view, parts viewParts) error {
	ctx, cancel := context.WithTimeout(ctx, l.direct.Timeout)
	defer cancel()
	collector := client.New(v.Socket)
	defer collector.Close()
	var requests sync.WaitGroup
	var targets client.Targets
	var devicesErr, targetsErr error
	if parts&withDevices != 0 {
		requests.Go(func() { v.Devices, devicesErr = collector.Health(ctx) })
	}
	if parts&withTargets != 0 {
		requests.Go(func() { targets, targetsErr = collector.Targets(ctx) })
	}
	requests.Wait()
	v.Targets = append(v.Targets, targets.Targets...)
	return cmp.Or(devicesErr, targetsErr)
}
