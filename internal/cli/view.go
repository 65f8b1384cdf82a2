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
	"go.opentelemetry.io/collector/confmap"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/backends"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

// view is what is known of the host, and is what status --json prints.
type view struct {
	// Socket is the collector's. It is empty if the devices were read directly.
	Socket string `json:"socket,omitempty"`
	client.Devices
	Targets []watchdog.TargetStats `json:"targets"`

	// absence says why no collector was asked.
	absence error
}

const directBasis = "read directly, with no history and no latched faults"

func (v *view) basis() string {
	if v.Socket == "" {
		return directBasis
	}
	return "from the collector at " + v.Socket
}

// viewer gets views, from a collector or else from the devices.
type viewer struct {
	tool     *Tool
	local    bool
	backends []string
	direct   direct.Settings
}

func (t *Tool) viewerFor(command *cobra.Command) *viewer {
	v, flags := &viewer{tool: t}, command.Flags()
	flags.BoolVar(&v.local, "local", false, "read the devices directly, even if there is a collector")
	flags.StringVar(&v.direct.RootPath, "root-path", "/", "`directory` that holds the host's proc and sys, when reading directly")
	flags.StringSliceVar(&v.backends, "backends", nil, "`names` of the backends to read directly: cuda, drm, metal, opencl, cpu (default: those the host has, but opencl)")
	flags.DurationVar(&v.direct.Timeout, "timeout", 90*time.Second, "longest wait for an answer")
	command.PreRunE = func(*cobra.Command, []string) error { return v.validate() }
	return v
}

func (v *viewer) validate() (err error) {
	if v.local && v.tool.socket != "" {
		return errors.New("--local asks no collector: leave out it or --socket")
	}
	if root := v.direct.RootPath; root != "/" {
		v.direct.RootPath, _ = filepath.Abs(root)
		if !host.Root(root).HasProc() {
			return fmt.Errorf("--root-path is %q: give a directory that holds the host's proc and sys", root)
		}
	}
	if len(v.backends) > 0 {
		section := map[string]any{}
		for _, name := range v.backends {
			section[strings.ToLower(strings.TrimSpace(name))] = map[string]any{}
		}
		v.direct.Backends = &backends.Config{}
		if confmap.NewFromStringMap(section).Unmarshal(v.direct.Backends) != nil {
			return fmt.Errorf("--backends is %q: give some of cuda, drm, metal, opencl and cpu", strings.Join(v.backends, ","))
		}
	}
	return validate.Duration("--timeout", v.direct.Timeout)
}

// part is a part of a view that a command needs.
type part uint8

const (
	devices part = 1 << iota
	targets
)

// view reads directly only where nothing listens and no socket was named. A
// collector that is there and silent may know of a fault that a read would not show.
func (v *viewer) view(ctx context.Context, parts part) (*view, error) {
	found := &view{Targets: []watchdog.TargetStats{}, absence: errors.New("--local asks no collector")}
	if sockets, named := v.tool.sockets(); !v.local {
		if found.Socket, found.absence = sockets.First(ctx); found.absence == nil {
			return found, explain(found.Socket, v.fetch(ctx, found, parts))
		} else if named {
			return nil, failure{found.absence}
		}
	}
	if parts&devices != 0 {
		found.Devices = direct.Read(ctx, v.direct)
	}
	return found, nil
}

func (v *viewer) fetch(ctx context.Context, into *view, parts part) error {
	ctx, cancel := context.WithTimeout(ctx, v.direct.Timeout)
	defer cancel()
	collector := client.New(into.Socket)
	defer collector.Close()
	var requests sync.WaitGroup
	var watched client.Targets
	var devicesErr, targetsErr error
	if parts&devices != 0 {
		requests.Go(func() { into.Devices, devicesErr = collector.Health(ctx) })
	}
	if parts&targets != 0 {
		requests.Go(func() { watched, targetsErr = collector.Targets(ctx) })
	}
	requests.Wait()
	into.Targets = append(into.Targets, watched.Targets...)
	return cmp.Or(devicesErr, targetsErr)
}
