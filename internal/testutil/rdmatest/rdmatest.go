// Package rdmatest writes synthetic sysfs trees of RDMA cards.
package rdmatest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// Host is the root directory of a host.
type Host struct {
	testing.TB
	Root string
}

// ID returns the id of the port of [Host.AddCard]'s card.
func ID(card int) string { return "rdma-" + Address(card) + "-1" }

// Address returns the PCI address of a card.
func Address(card int) string { return fmt.Sprintf("0000:%02x:00.0", 0x80+card) }

// Path returns a path under sys/class/infiniband.
func (h Host) Path(elements ...string) string {
	return filepath.Join(h.Root, "sys/class/infiniband", filepath.Join(elements...))
}

// PortFile returns the path of a file of a card's port.
func (h Host) PortFile(card int, name string) string {
	return h.Path(fmt.Sprint("mlx5_", card), "ports/1", name)
}

// AddCard adds the card mlx5_<card>, with one active InfiniBand port of 400 Gb/s. Each card has a PCIe switch of its own.
func (h Host) AddCard(card int) {
	name := fmt.Sprint("mlx5_", card)
	telemetrytest.Tree(h, h.Path(name), map[string]string{"hca_type": "MT4129\n", "board_id": "BOARD_A\n"})
	require.NoError(h, os.Symlink(h.AddPCIDevice(card, Address(card), "0x15b3", "0x020700"), h.Path(name, "device")))
	h.Set(card, "state", "4: ACTIVE", "phys_state", "5: LinkUp", "rate", "400 Gb/sec (4X NDR)", "link_layer", "InfiniBand",
		"counters/port_xmit_data", "5000000000", "counters/port_rcv_data", "6000000000", "counters/port_xmit_packets", "70", "counters/port_rcv_packets", "80",
		"counters/symbol_error", "1000", "counters/link_error_recovery", "20", "counters/link_downed", "30", "counters/port_rcv_errors", "4",
		"counters/local_link_integrity_errors", "5", "counters/excessive_buffer_overrun_errors", "6", "counters/port_xmit_discards", "7")
}

// AddPCIDevice adds a device under the PCIe switch of a card, and returns its directory.
func (h Host) AddPCIDevice(card int, address, vendor, class string) string {
	dir := filepath.Join(h.Root, "sys/devices/pci0000:00", fmt.Sprintf("0000:01:%02x.0", card), address)
	telemetrytest.Tree(h, dir, map[string]string{"vendor": vendor + "\n", "class": class + "\n"})
	bus := filepath.Join(h.Root, "sys/bus/pci/devices")
	require.NoError(h, os.MkdirAll(bus, 0o750))
	if err := os.Symlink(dir, filepath.Join(bus, address)); !errors.Is(err, fs.ErrExist) {
		require.NoError(h, err)
	}
	return dir
}

// Set is given pairs of a file of a card's port and its text. A concurrent reader never sees a file half written.
func (h Host) Set(card int, namesAndTexts ...string) {
	for pair := range slices.Chunk(namesAndTexts, 2) {
		path := h.PortFile(card, pair[0])
		telemetrytest.Tree(h, filepath.Dir(path), map[string]string{"new": pair[1] + "\n"})
		require.NoError(h, os.Rename(filepath.Join(filepath.Dir(path), "new"), path))
	}
}

// SetDown gives a card's port the files that it has with no cable.
func (h Host) SetDown(card int) {
	h.Set(card, "state", "1: DOWN", "phys_state", "2: Polling", "rate", "10 Gb/sec (4X SDR)")
}

// SetActive undoes [Host.SetDown].
func (h Host) SetActive(card int) {
	h.Set(card, "rate", "400 Gb/sec (4X NDR)", "phys_state", "5: LinkUp", "state", "4: ACTIVE")
}
