package drm

import (
	"strconv"
	"strings"
	"time"
)

// clientUse is what the kernel reports for one open device file, which it calls a client.
// The format is in the kernel's Documentation/gpu/drm-usage-stats.rst.
type clientUse struct {
	address, id string
	// memory is the bytes in each region, such as "vram" or "system0".
	memory  map[string]float64
	engines map[string]engineUse
}

// engineUse counts how long a group of identical engines has worked for a client. xe counts
// cycles, and gives the elapsed cycles too. The other drivers count nanoseconds, and elapsed is 0.
type engineUse struct{ busy, elapsed, count float64 }

var byteUnits = map[string]float64{"": 1, "KiB": 1 << 10, "MiB": 1 << 20}

func parseClientUse(text string) clientUse {
	use := clientUse{memory: map[string]float64{}, engines: map[string]engineUse{}}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, ":")
		value, unit, _ := strings.Cut(strings.TrimSpace(value), " ")
		count, err := strconv.ParseUint(value, 10, 64)
		number := float64(count)
		name := key[strings.LastIndexByte(key, '-')+1:]
		if strings.HasSuffix(key, "-video-enhance") {
			name = "video-enhance"
		}
		engine := use.engines[name]
		switch prefix := strings.TrimSuffix(key, name); {
		case key == "drm-pdev":
			use.address = value
		case key == "drm-client-id":
			use.id = value
		case err != nil:
		// drm-memory is amdgpu's older name for drm-resident.
		case prefix == "drm-resident-", prefix == "drm-memory-":
			use.memory[name] = number * byteUnits[unit]
		case prefix == "drm-engine-", prefix == "drm-cycles-":
			engine.busy = number
			use.engines[name] = engine
		case prefix == "drm-total-cycles-":
			engine.elapsed = number
			use.engines[name] = engine
		case prefix == "drm-engine-capacity-":
			engine.count = number
			use.engines[name] = engine
		}
	}
	return use
}

// gpuMemory returns the bytes in the card's own memory. For an integrated GPU it adds those in the host's memory.
func (c *clientUse) gpuMemory(integrated bool) (bytes float64, known bool) {
	for region, size := range c.memory {
		// amdgpu's region "cpu" holds what the GPU cannot reach.
		if strings.HasPrefix(region, "vram") || strings.HasPrefix(region, "local") || (integrated && region != "cpu") {
			bytes += size
			known = true
		}
	}
	return bytes, known
}

// hasWorked reports whether any engine has ever worked for the client.
func (c *clientUse) hasWorked() bool {
	for _, engine := range c.engines {
		if engine.busy > 0 {
			return true
		}
	}
	return false
}

// addUtilization adds the share of a time span for which each group of engines worked for the client.
func (c *clientUse) addUtilization(before *clientUse, span time.Duration, to map[string]float64) {
	for name, engine := range c.engines {
		earlier := before.engines[name]
		// A counter may fall for a moment. The kernel's documentation says to keep the higher value.
		engine.busy = max(engine.busy, earlier.busy)
		c.engines[name] = engine
		elapsed := float64(span)
		if engine.elapsed > 0 {
			elapsed = engine.elapsed - earlier.elapsed
		}
		if elapsed > 0 {
			to[name] += (engine.busy - earlier.busy) / elapsed / max(engine.count, 1)
		}
	}
}
