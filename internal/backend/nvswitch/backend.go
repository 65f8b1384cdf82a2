// Package nvswitch is the backend for NVSwitches. A switch has no sensors that can be read without
// NVIDIA's own services, so its verdict comes from the kernel log and from its presence on the PCI bus.
package nvswitch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

const kernelDriver = "nvidia-nvswitch"

// bridgeClass is the PCI class of an NVSwitch.
const bridgeClass = "0x068000"

// Description describes the backend.
var Description = backend.Description{
	Name:    device.BackendNVSwitch,
	Vendors: []string{"NVIDIA"},
	Kinds:   []device.Kind{device.KindSwitch},
	Formula: func(c *health.Config) health.Formula { return health.ErrorsFormula(&c.Steps) },
	Implied: true,
}

// Backend lists NVSwitches.
type Backend struct {
	root host.Root
	// onBus holds the switches that the first read found. Switches cannot be added while the host runs.
	onBus   []inventory.PCIDevice
	scanned bool

	mu sync.Mutex
	// adopted holds the addresses of the switches that the kernel log has named.
	adopted []string
}

var (
	_ backend.Adopter          = (*Backend)(nil)
	_ backend.MissingExplainer = (*Backend)(nil)
)

// New returns the backend.
func New(settings backend.Settings) *Backend { return &Backend{root: settings.Root} }

// Read implements [backend.Backend].
func (b *Backend) Read(context.Context, backend.Progress) (backend.Result, error) {
	if !b.scanned {
		b.scanned = true
		// A switch with another driver, such as vfio-pci, belongs to a guest.
		b.onBus = slices.DeleteFunc(inventory.DevicesOnBus(b.root, inventory.NVIDIAVendor, bridgeClass), func(d inventory.PCIDevice) bool {
			return d.Driver() != "" && d.Driver() != kernelDriver
		})
	}
	result := backend.Result{IfNoDevices: health.Outage{Reason: device.ReasonDriverAbsent}}
	for _, address := range b.addresses() {
		result.Observations = append(result.Observations, health.Observation{
			Identity: device.Identity{ID: address, Kind: device.KindSwitch, Backend: device.BackendNVSwitch, Name: "NVSwitch", Vendor: "NVIDIA", PCIAddress: address, Index: -1},
			Time:     time.Now(),
		})
	}
	return result, nil
}

// addresses lists a switch that was once on the bus only while it still is.
func (b *Backend) addresses() []string {
	b.mu.Lock()
	addresses := slices.Clone(b.adopted)
	b.mu.Unlock()
	for _, d := range b.onBus {
		addresses = slices.DeleteFunc(addresses, func(address string) bool { return address == d.Address() })
		if d.Exists() {
			addresses = append(addresses, d.Address())
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Adopt implements [backend.Adopter].
func (b *Backend) Adopt(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Contains(b.adopted, address) {
		b.adopted = append(b.adopted, address)
	}
}

// ExplainMissing implements [backend.MissingExplainer].
func (*Backend) ExplainMissing(*device.Identity) health.Outage {
	return health.Outage{Reason: device.ReasonVanished, Detail: "the switch is no longer on the PCI bus"}
}
