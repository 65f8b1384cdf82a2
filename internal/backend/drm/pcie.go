package drm

import (
	"bytes"
	"path/filepath"
	"slices"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const linkWidth = "current_link_width"

var linkGauges = []gauge{
	{device.PCIeGeneration, "current_link_speed", generation, varies},
	{device.PCIeMaxGeneration, "max_link_speed", generation, constant},
	{device.PCIeWidth, linkWidth, nonzero(number), varies},
	{device.PCIeMaxWidth, "max_link_width", nonzero(number), constant},
}

// generations is by gigatransfers a second.
var generations = map[float64]float64{2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6, 128: 7}

// generation reads "16.0 GT/s PCIe", and gives nothing for "Unknown".
func generation(content []byte) (float64, bool) {
	digits, _, _ := bytes.Cut(content, []byte(" "))
	speed, _ := number(digits)
	value, ok := generations[speed]
	return value, ok
}

// linkDials are of the link to the slot. Recent cards have a switch of their own,
// and the GPU's link ends at that: Intel's always says 2.5 GT/s x1, and AMD's its best.
func linkDials(gpu string, vendor *vendor, files *files) []dial {
	port := gpu
	if upstream, ok := ownSwitch(gpu, vendor); ok {
		port = upstream
	} else if width, _ := number(files.Read(filepath.Join(gpu, linkWidth))); vendor == intel && width == 1 {
		return nil
	}
	var dials []dial
	for _, g := range linkGauges {
		if g.path = filepath.Join(port, g.path); exists(g.path) {
			dials = append(dials, dial{gauge: g})
		}
	}
	return dials
}

// ownSwitch returns the upstream port of a card's switch. That has a port for the GPU
// and at most one for its audio, where a chipset of the same vendor has many.
func ownSwitch(gpu string, vendor *vendor) (string, bool) {
	upstream := filepath.Dir(filepath.Dir(gpu))
	belowRootPort := exists(filepath.Join(filepath.Dir(upstream), "vendor"))
	return upstream, belowRootPort && slices.Contains(vendor.switches, host.ReadText(upstream, "vendor")) && len(matching(upstream, "*:??:??.?")) <= 2
}
