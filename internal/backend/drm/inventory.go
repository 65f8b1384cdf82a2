package drm

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const drmClass = "sys/class/drm"

// node is one cardN directory, which lasts for as long as a driver has the device.
type node struct {
	errand
	dir    string
	number int
	// info tells it from a later directory of the same name.
	info fs.FileInfo

	identified, excluded bool
	// reader is nil for a card of another driver. It belongs to the errand while one is under way.
	reader *reader
}

// scan brings the nodes up to date. Listing and stat never enter a driver.
func (b *Backend) scan() {
	class := b.root.Path(drmClass)
	entries, err := os.ReadDir(class)
	if errors.Is(err, fs.ErrNotExist) {
		// A kernel has no such class until a driver needs it.
		_, err = os.Stat(filepath.Dir(class))
	}
	if b.blind = (backend.Outage{}); err != nil {
		b.blind = backend.Outage{
			Reason: device.ReasonAccessLost,
			Detail: err.Error() + ": the drm backend needs Linux, and the host's /sys under root_path",
		}
		return
	}
	nodes := make(map[string]*node, len(b.nodes))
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
		n := b.nodes[entry.Name()]
		if n == nil || !os.SameFile(n.info, info) {
			n = &node{dir: dir, number: number, info: info}
		}
		if nodes[entry.Name()] = n; !n.identified && !n.busy() {
			b.identify(n)
		}
	}
	b.nodes = nodes
	for _, c := range b.cards {
		if c.node != nil && !b.has(c.node) {
			c.node = nil
		}
	}
}

func (b *Backend) has(n *node) bool { return b.nodes[filepath.Base(n.dir)] == n }

// identify is an errand because some kernels hold a read of uevent while the device is probed or reset.
func (b *Backend) identify(n *node) {
	b.send(&n.errand, func() func(bool) {
		uevent := parseUevent(host.ReadText(n.dir, "device/uevent"))
		driver, address := drivers[uevent["DRIVER"]], uevent["PCI_SLOT_NAME"]
		if driver == nil || address == "" {
			return func(bool) { n.identified = len(uevent) > 0 }
		}
		identity := device.Identity{
			ID: address, Kind: device.KindGPU, Backend: device.BackendDRM, PCIAddress: address, Index: n.number, Node: filepath.Base(n.dir),
			Vendor: driver.vendor.name, Name: b.names.model(n.dir, driver.vendor.name, uevent["PCI_ID"]),
			// Only a module built outside the kernel's tree has a version.
			Driver:     strings.TrimSpace(uevent["DRIVER"] + " " + host.ReadText(b.root.Path("sys/module", uevent["DRIVER"], "version"))),
			Integrated: driver.integrated(n.dir, address),
		}
		return func(bool) {
			if n.identified, n.excluded = true, !b.settings.Wanted(&identity); !n.excluded && b.has(n) {
				n.reader = newReader(n.dir, driver, identity.Integrated, &b.settings)
				b.read(b.adopt(n, identity))
			}
		}
	})
}

func parseUevent(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = value
	}
	return values
}

// adopt gives a node to the card at its address, whatever its number was before.
func (b *Backend) adopt(n *node, identity device.Identity) *card {
	i, known := slices.BinarySearchFunc(b.cards, identity.ID, func(c *card, id string) int { return strings.Compare(c.identity.ID, id) })
	if !known {
		b.cards = slices.Insert(b.cards, i, &card{})
	}
	*b.cards[i] = card{identity: identity, node: n}
	return b.cards[i]
}

// listed reports whether every node has said what it is, or has had its time to.
func (b *Backend) listed(now time.Time) bool {
	for _, n := range b.nodes {
		if !n.identified && n.busy() && !b.overdue(&n.errand, now) {
			return false
		}
	}
	return true
}

// absence says why a known card has no node. One that is still on the bus was let go on purpose, as for a guest.
func (b *Backend) absence(address string) backend.Outage {
	dir := b.root.Path("sys/bus/pci/devices", address)
	if !exists(dir) {
		return backend.Outage{Reason: device.ReasonVanished, Detail: "it is no longer on the PCI bus"}
	}
	if other, err := os.Readlink(filepath.Join(dir, "driver")); err == nil {
		return backend.Outage{Reason: device.ReasonDriverAbsent, Detail: "it is bound to " + filepath.Base(other) + ", which gives no readings"}
	}
	return backend.Outage{Reason: device.ReasonDriverAbsent, Detail: "it is on the PCI bus, and no driver has it"}
}
