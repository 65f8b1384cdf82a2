package drm

import (
	"path/filepath"
	"strings"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
)

// maxScanInterval is the longest time between two scans for a card's files. Scans are more
// frequent at first, because a driver adds some files after the card has appeared.
const maxScanInterval = 10 * time.Minute

// reader reads one card, and keeps the values that the next read is compared with.
type reader struct {
	dir        string
	driver     *driver
	integrated bool

	files              fileReader
	foundAt, scannedAt time.Time

	autosuspend   autosuspend
	gauges        []boundGauge
	energy        energyCounter
	idle          idleCounter
	intelThrottle intelThrottleFiles
	gpuMetrics    gpuMetrics
	ras           rasCounters
}

func newReader(dir string, driver *driver, integrated bool, settings *backend.Settings) *reader {
	r := &reader{dir: resolveLinks(dir), driver: driver, integrated: integrated, foundAt: time.Now()}
	r.autosuspend = newAutosuspend(inventory.PCIDevice(resolveLinks(filepath.Join(dir, "device"))), integrated, settings)
	r.energy.rate.minSpan = min(settings.Interval/2, minRateSpan)
	r.idle.rate.minSpan = r.energy.rate.minSpan
	return r
}

func (r *reader) read() (health.Observation, error) {
	now := time.Now()
	if r.autosuspend.checkSuspended(now) {
		// The counters may be reset while the card is suspended.
		r.energy.rate.reset()
		r.idle.rate.reset()
		return health.Observation{Time: now, Outage: health.Outage{Reason: device.ReasonSuspended}}, nil
	}
	if r.autosuspend.inQuietPeriod(now) {
		return health.Observation{}, backend.ErrSkipped
	}
	if r.scannedAt.IsZero() || now.Sub(r.scannedAt) >= min(r.scannedAt.Sub(r.foundAt), maxScanInterval) {
		r.scanFiles()
		r.scannedAt = now
	}

	readings := make(device.Readings, 0, len(r.gauges)+10)
	readGauges(r.gauges, &r.files, &readings)
	deriveMemory(&readings, r.integrated)
	r.energy.read(&r.files, &readings)
	r.idle.read(&r.files, &readings)
	r.intelThrottle.read(&r.files, &readings)
	r.gpuMetrics.read(&r.files, &readings)
	r.ras.read(&r.files, &readings)
	r.autosuspend.startQuietPeriodIfIdle(readings)
	return health.Observation{Time: time.Now(), Readings: readings}, nil
}

// scanFiles finds the files that the card has.
func (r *reader) scanFiles() {
	pci := resolveLinks(filepath.Join(r.dir, "device"))
	hwmon := findHwmon(r.dir, r.driver.hwmon)
	find := func(paths ...string) string {
		for _, path := range paths {
			dir := r.dir
			if name, ok := strings.CutPrefix(path, "hwmon/"); ok {
				dir, path = hwmon, name
			} else if name, ok := strings.CutPrefix(path, "device/"); ok {
				dir, path = pci, name
			}
			if fullPath := filepath.Join(dir, path); dir != "" && path != "" && exists(fullPath) {
				return fullPath
			}
		}
		return ""
	}

	r.gauges = r.gauges[:0]
	for _, g := range r.driver.gauges {
		g.path = find(g.path)
		if g.path != "" {
			r.gauges = append(r.gauges, boundGauge{gauge: g})
		}
	}
	if !r.integrated {
		r.gauges = append(r.gauges, bindLinkGauges(pci, r.driver.vendor, &r.files)...)
	}
	r.energy.path = find(r.driver.energy...)
	r.idle.path = find(r.driver.idle...)
	r.intelThrottle = intelThrottleFiles{status: find(r.driver.throttleStatus), prefix: filepath.Join(r.dir, r.driver.throttleReasonPrefix)}
	r.gpuMetrics.path = find("device/gpu_metrics")
	r.ras.findBlocks(filepath.Join(pci, "ras"))
}
