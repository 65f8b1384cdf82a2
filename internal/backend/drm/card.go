package drm

import (
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// card is one cardN directory, which exists while a driver is bound to the device.
type card struct {
	backend.Slot
	backend *Backend
	dir     string
	number  int
	// info distinguishes this directory from a later directory with the same name.
	info fs.FileInfo
	// address is the PCI address, once the card is identified.
	address atomic.Pointer[string]

	// Only Slot.Read uses the fields below. reader is nil if the card has an unsupported driver or is excluded.
	identified bool
	reader     *reader
	// processes is nil if they are not wanted.
	processes *processReader
}

func (b *Backend) newCard(dir string, number int, info fs.FileInfo) *card {
	c := &card{backend: b, dir: dir, number: number, info: info}
	c.Slot = backend.Slot{Name: dir, Read: c.read}
	c.address.Store(new(""))
	return c
}

// compareCards orders cards by address, because their numbers can change with each boot.
func compareCards(a, b *card) int {
	return cmp.Or(cmp.Compare(*a.address.Load(), *b.address.Load()), cmp.Compare(a.number, b.number))
}

func (c *card) read(_ context.Context, progress backend.Progress) (backend.Reading, error) {
	if !c.identified {
		c.identify(progress)
	}
	if c.reader == nil {
		return backend.Reading{Hidden: true}, nil
	}
	c.reader.files.progress = progress
	observation, err := c.reader.read()
	// Reading a process's use would wake a suspended card.
	if c.processes != nil && err == nil && observation.Outage.Reason == device.ReasonNone {
		progress.Answered()
		observation.Processes = c.processes.read(observation.Readings)
	}
	return backend.Reading{Device: observation}, err
}

// identify can block: some kernels delay a read of uevent while the device is probed or reset.
func (c *card) identify(progress backend.Progress) {
	uevent := parseUevent(host.ReadText(c.dir, "device/uevent"))
	c.identified = len(uevent) > 0
	driverName := uevent["DRIVER"]
	address := uevent["PCI_SLOT_NAME"]
	driver := drivers[driverName]
	settings := &c.backend.settings
	if driver == nil || address == "" {
		return
	}
	identity := device.Identity{
		ID: address, Kind: device.KindGPU, Backend: device.BackendDRM, PCIAddress: address, Index: c.number, Node: filepath.Base(c.dir),
		Vendor: driver.vendor.name, Name: c.backend.modelNames.cardName(c.dir, driver.vendor.name, uevent["PCI_ID"]),
		// Only a module built outside the kernel's tree has a version.
		Driver: strings.TrimSpace(driverName + " " + host.ReadText(settings.Root.Path("sys/module", driverName, "version"))),
		Serial: host.ReadText(c.dir, "device/serial_number"), Firmware: host.ReadText(c.dir, "device/vbios_version"),
		Integrated: driver.isIntegrated(c.dir, address),
		// The bus decides, so that an index does not move to this card while NVIDIA's driver is away.
		IndexTaken: len(inventory.NVIDIAGPUs(settings.Root)) > 0,
	}
	c.address.Store(&address)
	if progress.Identified(identity, false) {
		c.reader = newReader(c.dir, driver, identity.Integrated, settings)
	}
	if settings.Processes {
		c.processes = &processReader{
			settings: settings, finder: c.backend.descriptors, address: address, integrated: identity.Integrated,
			kfd: kfdReader{root: settings.Root, address: address},
		}
	}
}

func parseUevent(text string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = value
	}
	return values
}
