package rdma

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

var pciAddress = regexp.MustCompile(`[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)

// card is one directory in sys/class/infiniband.
type card struct {
	name, address string
	// info distinguishes its ports directory from a later directory with the same name.
	info  fs.FileInfo
	slots []*backend.Slot
}

// findCard returns known, which may be nil, if that is still the card with the name. taken has the addresses of the cards before it.
func (b *Backend) findCard(name string, known *card, taken map[string]bool) (*card, error) {
	dir := b.class + "/" + name
	info, err := os.Stat(dir + "/ports")
	if err != nil || (known != nil && os.SameFile(known.info, info)) {
		return known, err
	}
	c := &card{name: name, info: info}
	// Virtual functions and subfunctions come and go with workloads, and share the link of a card that is reported.
	if exists(dir, "device/physfn") || exists(dir, "device/sfnum") {
		return c, nil
	}
	ports, err := os.ReadDir(dir + "/ports")
	if len(ports) == 0 {
		return nil, err
	}
	if isInSwitchdevMode(dir, len(ports)) {
		ports = ports[:1]
	}
	path, _ := filepath.EvalSymlinks(dir + "/device") // Soft-RoCE has no device.
	c.address = pciAddress.FindString(path)
	identity := device.Identity{Kind: device.KindPort, Backend: device.BackendRDMA, PCIAddress: c.address, Index: -1}
	stableName := name
	if c.address != "" && !taken[c.address] {
		stableName = c.address
		identity.NearestGPU = nearestGPU(path, b.gpuPaths())
	}
	for _, entry := range ports {
		identity.ID = "rdma-" + stableName + "-" + entry.Name()
		identity.Name = name + ":" + entry.Name()
		p := &port{backend: b, cardDir: dir, dir: filepath.Join(dir, "ports", entry.Name()), identity: identity}
		c.slots = append(c.slots, &backend.Slot{Name: p.dir, Placeholder: identity, Read: p.read})
	}
	return c, nil
}

// isInSwitchdevMode reports whether a card's ports after the first only stand for its virtual functions, and go down when a
// workload ends. NVIDIA's Ethernet cards otherwise have at most two ports.
func isInSwitchdevMode(dir string, ports int) bool {
	return ports > 2 && strings.HasPrefix(host.ReadText(dir, "hca_type"), "MT") && host.ReadText(dir, "ports/1/link_layer") == "Ethernet"
}

func exists(elements ...string) bool {
	_, err := os.Lstat(filepath.Join(elements...))
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
}
