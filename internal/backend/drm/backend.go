// Package drm is the backend for AMD and Intel GPUs, which it reads from sysfs and hwmon, and their processes from /proc.
//
// A read of such a file runs in the card's driver, and cannot be cancelled if the
// driver hangs. So each card is a slot, which the runner reads in a separate goroutine.
package drm

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const drmClass = "sys/class/drm"

// Description describes the backend.
var Description = backend.Description{
	Name:    device.BackendDRM,
	Vendors: []string{"AMD", "Intel"},
	Kinds:   []device.Kind{device.KindGPU},
	Formula: func(c *health.Config) health.Formula { return health.GPUFormula(&c.Steps, &c.Weights.DRM) },
}

// Config is the drm section of backends, which has no keys.
type Config struct{}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Backend reads AMD and Intel GPUs.
type Backend struct {
	settings    backend.Settings
	modelNames  *modelNames
	descriptors *descriptorFinder
	// cards holds the directories in sys/class/drm, by name.
	cards map[string]*card
	// noCards is reported on a host where no card has one of the supported drivers.
	noCards health.Outage
}

var (
	_ backend.Pausable         = (*Backend)(nil)
	_ backend.MissingExplainer = (*Backend)(nil)
	_ backend.Auditor          = (*Backend)(nil)
)

// New returns the backend.
func New(_ Config, settings backend.Settings) *Backend {
	detail := "no card in " + settings.Root.Path(drmClass) + " has the amdgpu, radeon, i915 or xe driver: load it, or take drm out of backends"
	return &Backend{
		settings: settings, modelNames: &modelNames{root: settings.Root, cache: map[model]string{}},
		descriptors: &descriptorFinder{root: settings.Root, minInterval: settings.Interval / 2},
		noCards:     health.Outage{Reason: device.ReasonDriverAbsent, Detail: detail},
	}
}

// Read implements [backend.Backend]. It only lists and stats directories, which never calls a driver.
func (b *Backend) Read(context.Context, backend.Progress) (backend.Result, error) {
	class := b.settings.Root.Path(drmClass)
	entries, err := os.ReadDir(class)
	if errors.Is(err, fs.ErrNotExist) {
		// The kernel creates the class only when a driver needs it.
		_, err = os.Stat(filepath.Dir(class))
	}
	if _, reached := host.OwnLimit(err); reached {
		return backend.Result{}, err
	}
	if err != nil {
		failure := backend.Fail(device.ReasonAccessLost, err.Error()+": the drm backend needs Linux, and the host's /sys under root_path")
		failure.NoHardware = true
		return backend.Result{}, failure
	}

	cards := make(map[string]*card, len(b.cards))
	for _, entry := range entries {
		// This leaves out connectors, such as card0-DP-1, and render nodes.
		digits, isCard := strings.CutPrefix(entry.Name(), "card")
		number, err := strconv.Atoi(digits)
		if !isCard || err != nil {
			continue
		}
		dir := filepath.Join(class, entry.Name())
		info, err := os.Stat(dir)
		if err != nil {
			continue
		}
		c := b.cards[entry.Name()]
		if c == nil || !os.SameFile(c.info, info) {
			c = b.newCard(dir, number, info)
		}
		cards[entry.Name()] = c
	}
	b.cards = cards

	result := backend.Result{IfNoDevices: b.noCards}
	for _, c := range slices.SortedFunc(maps.Values(cards), compareCards) {
		result.Slots = append(result.Slots, &c.Slot)
	}
	return result, nil
}

// ExplainMissing implements [backend.MissingExplainer].
// A card that is still on the bus was unbound on purpose, for example for a virtual machine.
func (b *Backend) ExplainMissing(identity *device.Identity) health.Outage {
	card := inventory.PCIDeviceAt(b.settings.Root, identity.PCIAddress)
	if !card.Exists() {
		return health.Outage{Reason: device.ReasonVanished, Detail: "the card is no longer on the PCI bus"}
	}
	if other := card.Driver(); other != "" {
		return health.Outage{Reason: device.ReasonDriverAbsent, Detail: "the card is bound to the driver " + other + ", which provides no readings"}
	}
	return health.Outage{Reason: device.ReasonDriverAbsent, Detail: "the card is on the PCI bus with no driver"}
}

// Release implements [backend.Pausable]. No file is open between reads.
func (*Backend) Release() error { return nil }
