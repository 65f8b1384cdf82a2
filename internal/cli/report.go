package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/direct"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/cli/report"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/printable"
)

// reportOptions holds the flags of the report command.
type reportOptions struct {
	tool    *Tool
	loader  *viewLoader
	devices []string
	output  string
}

func (t *Tool) reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report [DEVICE...]",
		Short: "Write an archive about devices for their vendor, with no users' data",
		Long: `Write one archive with each device's identity, readings, verdict, record of failures and tests, and events
with the kernel's lines. It has no users, processes, jobs or output.
If no collector answers, it reads the devices and the kernel log directly.`,
		Example: "  devicehealth report --device 3\n  devicehealth report --output /tmp/node.tar.gz",
	}
	o := &reportOptions{tool: t, loader: t.newViewLoader(command)}
	command.Flags().StringSliceVar(&o.devices, "device", nil, "report only these `devices`, by index, id, PCI address or model")
	command.Flags().StringVarP(&o.output, "output", "o", ".", "the new `file`, a directory for it, or - for standard output")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if o.output == "-" && t.outputIsTerminal() {
			return errors.New("--output is -, and standard output is a terminal: redirect it, or give a file")
		}
		if err := requireDevices(command, o.devices); err != nil {
			return err
		}
		o.devices = append(o.devices, args...)
		r, err := o.collect(command.Context())
		if err == nil {
			err = o.write(r)
		}
		if err != nil {
			return runtimeError{err}
		}
		if r.Warnings != nil {
			t.printError(command, r.Warnings)
		}
		return nil
	}
	return command
}

// collect fails only for a device of which nothing is known.
func (o *reportOptions) collect(ctx context.Context) (*report.Report, error) {
	root := host.Root(o.loader.direct.RootPath)
	r := report.New(ctx, root, o.tool.Version)
	v, err := o.loader.load(ctx, withDevices)
	if err != nil {
		v = &view{Devices: direct.Read(ctx, o.loader.direct), noCollector: err}
	}
	unknown := r.AddDevices(&v.Devices, o.devices)
	noHistory := v.noCollector
	if noHistory == nil {
		noHistory = o.addEvents(ctx, r, v.Socket)
	}
	if noHistory != nil {
		r.AddMissing("the history is missing", noHistory)
		r.AddKernelLog(ctx, root, o.devices)
	}
	if unknown != nil && noHistory != nil && len(r.KernelLines) == 0 {
		return nil, unknown
	}
	if unknown != nil {
		r.AddMissing("a device has only its past errors and events", unknown)
	}
	return r, nil
}

func (o *reportOptions) addEvents(ctx context.Context, r *report.Report, socket string) error {
	collector := client.New(socket)
	defer collector.Close()
	query := client.EventQuery{Since: time.Unix(0, 0), Devices: o.devices}
	for page, err := range eventPages(ctx, collector, &query) {
		if err != nil {
			return describeError(socket, err)
		}
		r.AddEvents(page.Events)
		if page.Incomplete != "" {
			return errors.New(page.Incomplete)
		}
	}
	return nil
}

// write never replaces a file, and leaves no part of an archive.
func (o *reportOptions) write(r *report.Report) error {
	if o.output == "-" {
		return r.Write(o.tool.Out)
	}
	path := o.output
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, r.Name()+".tar.gz")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return fmt.Errorf("%w: give a new file in a writable directory with --output", err)
	}
	if err := errors.Join(r.Write(file), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return o.tool.print(printable.Text(path) + "\n")
}
