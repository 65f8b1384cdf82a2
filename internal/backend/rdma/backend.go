// Package rdma is the backend for the ports of InfiniBand, RoCE and EFA cards, which it reads from sysfs.
//
// Most of a port's files are answered by the card's firmware, and such a read can block. So each port is a slot.
// The parser in prometheus/procfs is not used, because one bad file makes it fail for the whole card.
package rdma

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/validate"
)

const infinibandClass = "sys/class/infiniband"

// Description describes the backend.
var Description = backend.Description{
	Name:    device.BackendRDMA,
	Kinds:   []device.Kind{device.KindPort},
	Formula: func(c *health.Config) health.Formula { return health.ErrorsFormula(&c.Steps) },
}

// Config is the rdma section of backends.
type Config struct {
	// ExpectedCount is how many ports should be in use. Each missing one is reported as failed.
	ExpectedCount int `mapstructure:"expected_count"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config { return Config{} }

// Validate implements the Collector's configuration check.
func (c *Config) Validate() error { return validate.Range("expected_count", c.ExpectedCount, 0, 1024) }

// Backend reads RDMA ports.
type Backend struct {
	config   Config
	settings backend.Settings
	class    string
	noPorts  health.Outage
	cards    []*card
	// gpuPaths is called only on a host with an RDMA card.
	gpuPaths func() []string
	// nextRead holds a channel that is closed when the runner starts the next read.
	nextRead atomic.Pointer[chan struct{}]
}

var _ backend.PortLister = (*Backend)(nil)

// New returns the backend.
func New(config Config, settings backend.Settings) *Backend {
	class := settings.Root.Path(infinibandClass)
	return &Backend{
		config: config, settings: settings, class: class,
		noPorts:  health.Outage{Reason: device.ReasonDriverAbsent, Detail: class + " has no port: load the card's RDMA driver, or take rdma out of backends"},
		gpuPaths: sync.OnceValue(func() []string { return findGPUPaths(settings.Root) }),
	}
}

// Read implements [backend.Backend]. It never calls a card's firmware.
func (b *Backend) Read(context.Context, backend.Progress) (backend.Result, error) {
	if previous := b.nextRead.Swap(new(make(chan struct{}))); previous != nil {
		close(*previous)
	}
	entries, err := os.ReadDir(b.class)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		failure := backend.NotRead(err)
		failure.NoHardware = true
		return backend.Result{}, failure
	}
	previous := make(map[string]*card, len(b.cards))
	for _, c := range b.cards {
		previous[c.name] = c
	}
	var cards []*card
	result := backend.Result{IfNoDevices: b.noPorts}
	addresses := map[string]bool{}
	for _, entry := range entries {
		c, err := b.findCard(entry.Name(), previous[entry.Name()], addresses)
		if errors.Is(err, fs.ErrNotExist) {
			// The kernel is adding or removing the card.
			continue
		}
		if err != nil {
			result.Problem = backend.NotRead(err).Outage
			c = previous[entry.Name()]
		}
		if c != nil {
			cards = append(cards, c)
			addresses[c.address] = true
			result.Slots = append(result.Slots, c.slots...)
		}
	}
	b.cards = cards
	return result, nil
}

// ExpectedPorts implements [backend.PortLister].
func (b *Backend) ExpectedPorts() int { return b.config.ExpectedCount }

// IsReassigned implements [backend.PortLister]. The card may belong to a guest, or to a bond, which
// has one port for all its members. If it was moved to a network namespace, an empty directory remains.
func (b *Backend) IsReassigned(address string) bool {
	if address == "" {
		return false
	}
	pci := inventory.PCIDeviceAt(b.settings.Root, address)
	dir := os.DirFS(string(pci))
	bonded, _ := fs.Glob(dir, "net/*/bonding_slave")
	visible, err := fs.ReadDir(dir, "infiniband")
	inNamespace := err == nil && len(visible) == 0
	return strings.Contains(pci.Driver(), "vfio") || len(bonded) > 0 || inNamespace
}
