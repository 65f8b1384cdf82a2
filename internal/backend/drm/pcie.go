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
	{device.PCIeGeneration, "current_link_speed", parseGeneration, varies},
	{device.PCIeMaxGeneration, "max_link_speed", parseGeneration, constant},
	{device.PCIeWidth, linkWidth, nonzero(parseNumber), varies},
	{device.PCIeMaxWidth, "max_link_width", nonzero(parseNumber), constant},
}

// generations maps a link speed in GT/s to its PCIe generation.
var generations = map[float64]float64{2.5: 1, 5: 2, 8: 3, 16: 4, 32: 5, 64: 6, 128: 7}

// parseGeneration parses text such as "16.0 GT/s PCIe". It returns no value for "Unknown".
func parseGeneration(content []byte) (float64, bool) {
	digits, _, _ := bytes.Cut(content, []byte(" "))
	speed, _ := parseNumber(digits)
	value, ok := generations[speed]
	return value, ok
}

// bindLinkGauges returns the gauges of the link between the card and its slot. Recent cards have a built-in PCIe
// switch, and the GPU's own link ends at that switch. Intel's internal link always reports 2.5 GT/s x1, and AMD's
// always reports its maximum.
func bindLinkGauges(gpu string, vendor *vendor, files *fileReader) []boundGauge {
	port := gpu
	if upstream, ok := builtInSwitch(gpu, vendor); ok {
		port = upstream
	} else if width, _ := parseNumber(files.Read(filepath.Join(gpu, linkWidth))); vendor == intel && width == 1 {
		return nil
	}
	var gauges []boundGauge
	for _, g := range linkGauges {
		g.path = filepath.Join(port, g.path)
		if exists(g.path) {
			gauges = append(gauges, boundGauge{gauge: g})
		}
	}
	return gauges
}

// builtInSwitch returns the upstream port of a card's built-in switch. Such a switch has one port for the GPU
// and at most one for its audio device, while a chipset from the same vendor has many ports.
func builtInSwitch(gpu string, vendor *vendor) (string, bool) {
	upstream := filepath.Dir(filepath.Dir(gpu))
	belowRootPort := exists(filepath.Join(filepath.Dir(upstream), "vendor"))
	return upstream, belowRootPort && slices.Contains(vendor.switchVendorIDs, host.ReadText(upstream, "vendor")) && len(matchingPaths(upstream, "*:??:??.?")) <= 2
}
