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

// surveyEvery is the longest between two looks at which files a card has. They
// come sooner at first, since a driver adds some after the card has appeared.
const surveyEvery = 10 * time.Minute

// reader reads one card, and keeps what the next read is compared with.
type reader struct {
	dir        string
	driver     *driver
	integrated bool

	files               files
	foundAt, surveyedAt time.Time

	sleep    sleep
	dials    []dial
	energy   energy
	awake    awake
	flags    throttleFlags
	firmware firmwareTable
	ras      ras
}

func newReader(dir string, driver *driver, integrated bool, settings *backend.Settings) *reader {
	r := &reader{dir: resolved(dir), driver: driver, integrated: integrated, foundAt: time.Now()}
	r.sleep = newSleep(inventory.PCIDevice(resolved(filepath.Join(dir, "device"))), integrated, settings)
	r.energy.rate.shortest = min(settings.Interval/2, shortestSpan)
	r.awake.rate.shortest = r.energy.rate.shortest
	return r
}

func (r *reader) read() (health.Observation, error) {
	now := time.Now()
	if r.sleep.asleep(now) {
		// Its counters may lose their power with it.
		r.energy.rate.forget()
		r.awake.rate.forget()
		return health.Observation{Time: now, Outage: health.Outage{Reason: device.ReasonSuspended}}, nil
	}
	if r.sleep.resting(now) {
		return health.Observation{}, backend.ErrSkipped
	}
	if r.surveyedAt.IsZero() || now.Sub(r.surveyedAt) >= min(r.surveyedAt.Sub(r.foundAt), surveyEvery) {
		r.survey()
		r.surveyedAt = now
	}

	readings := make(device.Readings, 0, len(r.dials)+10)
	readDials(r.dials, &r.files, &readings)
	accountMemory(&readings, r.integrated)
	r.energy.read(&r.files, &readings)
	r.awake.read(&r.files, &readings)
	r.flags.read(&r.files, &readings)
	r.firmware.read(&r.files, &readings)
	r.ras.read(&r.files, &readings)
	r.sleep.offerRest(readings)
	return health.Observation{Time: time.Now(), Readings: readings}, nil
}

// survey finds the files that the card has.
func (r *reader) survey() {
	pci, hwmon := resolved(filepath.Join(r.dir, "device")), findHwmon(r.dir, r.driver.hwmon)
	find := func(paths ...string) string {
		for _, path := range paths {
			dir := r.dir
			if name, ok := strings.CutPrefix(path, "hwmon/"); ok {
				dir, path = hwmon, name
			} else if name, ok := strings.CutPrefix(path, "device/"); ok {
				dir, path = pci, name
			}
			if whole := filepath.Join(dir, path); dir != "" && path != "" && exists(whole) {
				return whole
			}
		}
		return ""
	}

	r.dials = r.dials[:0]
	for _, g := range r.driver.gauges {
		if g.path = find(g.path); g.path != "" {
			r.dials = append(r.dials, dial{gauge: g})
		}
	}
	if !r.integrated {
		r.dials = append(r.dials, linkDials(pci, r.driver.vendor, &r.files)...)
	}
	r.energy.path, r.awake.path = find(r.driver.energy...), find(r.driver.idle...)
	r.flags = throttleFlags{status: find(r.driver.throttleStatus), prefix: filepath.Join(r.dir, r.driver.throttleFlags)}
	r.firmware.path = find("device/gpu_metrics")
	r.ras.find(filepath.Join(pci, "ras"))
}
