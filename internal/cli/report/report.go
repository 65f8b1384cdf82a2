// Package report builds the archive that the report command writes. Nothing about users is added to it.
package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	gopshost "github.com/shirou/gopsutil/v4/host"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/history"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/kernellog"
)

// Report is the content of an archive. Its JSON is the file report.json.
type Report struct {
	Time    time.Time `json:"time"`
	Version string    `json:"devicehealth_version"`
	Host    string    `json:"host"`
	Booted  time.Time `json:"booted"`
	System  string    `json:"system"`
	Kernel  string    `json:"kernel"`
	// Modules holds the version of each GPU driver's kernel module that has one. It is known even if the driver fails.
	Modules  map[string]string `json:"kernel_modules"`
	Backends []client.Backend  `json:"backends"`
	Devices  []device.Snapshot `json:"devices"`
	// Missing says what could not be read.
	Missing []string `json:"missing,omitempty"`

	// Warnings is Missing with the causes. Those stay out of the archive, because a path can name a user.
	Warnings error          `json:"-"`
	Events   []client.Event `json:"-"`
	// KernelLines holds the errors in the kernel log, if there is no history.
	KernelLines []string `json:"-"`
}

// New returns a report that describes only the host. What cannot be read stays empty.
func New(ctx context.Context, root host.Root, version string) *Report {
	r := &Report{Time: time.Now(), Version: version, Booted: root.Boot(ctx).Time, Modules: map[string]string{}, Devices: []device.Snapshot{}}
	r.Host, _ = os.Hostname()
	r.Kernel, _ = gopshost.KernelVersionWithContext(ctx)
	platform, _, release, _ := gopshost.PlatformInformationWithContext(root.Context(ctx))
	r.System = strings.TrimSpace(platform + " " + release)
	for _, module := range []string{"nvidia", "amdgpu"} {
		if moduleVersion := host.ReadText(root.Path("sys/module", module, "version")); moduleVersion != "" {
			r.Modules[module] = moduleVersion
		}
	}
	return r
}

// AddMissing notes something that could not be read.
func (r *Report) AddMissing(what string, cause error) {
	r.Missing = append(r.Missing, what)
	r.Warnings = errors.Join(r.Warnings, fmt.Errorf("%s: %w", what, cause))
}

// AddDevices adds the selected devices, or all if there are no selectors. The error names the selectors that have no device.
func (r *Report) AddDevices(all *client.Devices, selectors []string) (unknown error) {
	r.Backends = all.Backends
	selected := map[string]bool{}
	for _, selector := range selectors {
		found, err := inventory.Selector(selector).Select(all.Devices)
		if len(found) == 0 {
			unknown = errors.Join(unknown, cmp.Or(err, fmt.Errorf("this host has no device %q; see 'devicehealth status'", selector)))
		}
		for _, d := range found {
			selected[d.ID] = true
		}
	}
	for _, d := range all.Devices {
		if d.Kind == device.KindProcess || (len(selectors) > 0 && !selected[d.ID]) {
			continue
		}
		d.Tenants = device.Tenants{}
		last := &d.LastError
		last.PID = 0
		last.Executable = ""
		last.Owner = device.Owner{}
		last.Allocation = device.Allocation{}
		r.Devices = append(r.Devices, d)
	}
	return unknown
}

// AddEvents adds those events that are about hardware.
func (r *Report) AddEvents(events []client.Event) {
	for _, e := range events {
		if strings.HasPrefix(e.Name, "device_health.device.") && !strings.Contains(e.Message, kernellog.OutOfMemory) {
			r.Events = append(r.Events, history.WithoutUsersData(e))
		}
	}
}

// AddKernelLog adds the errors of this boot, for the devices that were added. A selector may also be the PCI address of
// a device that is gone.
func (r *Report) AddKernelLog(ctx context.Context, root host.Root, selectors []string) {
	messages, err := kernellog.Existing(ctx, root)
	if err != nil {
		r.AddMissing("the kernel's lines are missing", err)
	}
	for _, m := range messages {
		from := &device.Identity{ID: m.PCIAddress, PCIAddress: m.PCIAddress}
		isSelected := len(selectors) == 0 || slices.ContainsFunc(selectors, from.Is) ||
			slices.ContainsFunc(r.Devices, func(d device.Snapshot) bool { return d.PCIAddress == m.PCIAddress })
		if line := kernellog.WithoutProcess(m.Line); line != "" && isSelected {
			r.KernelLines = append(r.KernelLines, m.Time.Format(time.DateTime)+"  "+line+"\n")
		}
	}
}
