//go:build linux

package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const (
	drmUp                 = "device_health.backend.up{drm}"
	firstCard, secondCard = "0000:03:00.0", "0000:83:00.0"
	amdHwmon              = "hwmon/hwmon2/"
)

// radeonFiles holds the files in the PCI device directory of an idle, cool amdgpu card.
var radeonFiles = map[string]string{
	"gpu_busy_percent": "3", "mem_info_vram_used": "1000", "mem_info_vram_total": "16000",
	"current_link_width": "16", "power/runtime_status": "active",
	amdHwmon + "name": "amdgpu", amdHwmon + "temp1_input": "45000", amdHwmon + "temp1_crit": "100000",
	amdHwmon + "temp2_input": "50000", amdHwmon + "temp2_crit": "110000", amdHwmon + "temp2_emergency": "115000",
	amdHwmon + "power1_average": "30000000",
}

// sysfs is a fake /sys, with the symbolic links that the kernel creates.
type sysfs struct {
	t    *testing.T
	root string
}

func newSysfs(t *testing.T) *sysfs { return newSysfsIn(t, t.TempDir()) }

func newSysfsIn(t *testing.T, root string) *sysfs {
	s := &sysfs{t, root}
	require.NoError(t, os.MkdirAll(s.path("class/drm"), 0o750))
	require.NoError(t, os.MkdirAll(filepath.Join(s.root, "proc"), 0o750))
	return s
}

// simulated runs a test with a fake /sys, on the fake clock of [synctest].
func simulated(t *testing.T, test func(*testing.T, *sysfs)) {
	synctest.Test(t, func(t *testing.T) { test(t, newSysfs(t)) })
}

func (s *sysfs) path(elements ...string) string {
	return filepath.Join(append([]string{s.root, "sys"}, elements...)...)
}

func (s *sysfs) file(address, name string) string { return s.path("bus/pci/devices", address, name) }

func (s *sysfs) write(address string, files map[string]string) {
	telemetrytest.Tree(s.t, s.file(address, ""), files)
}

func (s *sysfs) addCard(number int, address, driver string, files map[string]string) {
	s.write(address, files)
	s.write(address, map[string]string{"uevent": "DRIVER=" + driver + "\nPCI_ID=1002:744C\nPCI_SLOT_NAME=" + address + "\n"})
	s.bind(number, address)
}

func (s *sysfs) bind(number int, address string) {
	name := fmt.Sprint("card", number)
	dir := s.file(address, "drm/"+name)
	require.NoError(s.t, os.MkdirAll(dir, 0o750))
	require.NoError(s.t, os.Symlink("../..", filepath.Join(dir, "device")))
	require.NoError(s.t, os.Symlink(dir, s.path("class/drm", name)))
}

func (s *sysfs) unbind(number int) {
	require.NoError(s.t, os.Remove(s.path("class/drm", fmt.Sprint("card", number))))
}

// block makes reads of a file of the first card hang until the returned function restores the file.
func (s *sysfs) block(name string) (release func()) {
	path := s.file(firstCard, name)
	require.NoError(s.t, os.Link(path, path+".kept"))
	require.NoError(s.t, syscall.Mkfifo(path+".fifo", 0o600))
	writer, err := os.OpenFile(path+".fifo", os.O_RDWR, 0)
	require.NoError(s.t, err)
	require.NoError(s.t, os.Rename(path+".fifo", path))
	release = func() {
		_ = os.Rename(path+".kept", path)
		writer.Close()
	}
	s.t.Cleanup(release)
	return release
}

func (s *sysfs) start(layers ...string) *testReceiver {
	return start(s.t, append([]string{"{backends: {drm: }, collection_interval: 1s, initial_delay: 10ms, root_path: " + s.root + "}"}, layers...)...)
}

func TestDRMScoreAndKernelErrors(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		s.addCard(1, secondCard, "amdgpu", radeonFiles)
		// A gpu_metrics table of version 1.3 that reports throttling because of the edge temperature.
		table := append([]byte{120, 0, 1, 3}, make([]byte, 116)...)
		table[116] = 1 << 3
		s.write(firstCard, map[string]string{
			amdHwmon + "temp1_input": "77000", "gpu_busy_percent": "92", "mem_info_vram_used": "15600", "gpu_metrics": string(table),
		})
		kmsg, err := os.Create(filepath.Join(s.root, "kmsg"))
		require.NoError(t, err)
		defer kmsg.Close()
		r := s.start("kernel_log: {enabled: true, path: " + kmsg.Name() + "}")
		sequence := 0
		logKernelMessage := func(message string) telemetrytest.Device {
			sequence++
			fmt.Fprintf(kmsg, "3,%d,2000000,-;amdgpu %s: amdgpu: %s\n", sequence, firstCard, message)
			r.AwaitEvents("device.error", sequence)
			return r.Next(firstCard, 2)
		}
		const score, errorsFactor = "device_health.score", "device_health.score.factor{errors}"

		// 0.3 x 0.7 + 0.3 x 1 + 0.2 x 0.9 + 0.1 x 0.5 + 0.1 x 0.5
		assertValues(t, r.Next(firstCard, 2), map[string]float64{score: 0.79, errorsFactor: 1, "hw.status{ok,gpu}": 1})
		assertValues(t, logKernelMessage("1 new correctable hardware errors detected in umc block"), map[string]float64{score: 0.7, errorsFactor: 0.7, "hw.status{ok,gpu}": 1})
		assertValues(t, logKernelMessage("ring gfx_0.0.0 timeout, signaled seq=1, emitted seq=3"), map[string]float64{score: 0.52, errorsFactor: 0.1, "hw.status{ok,gpu}": 1})
		d := logKernelMessage("1 new uncorrectable hardware errors detected in umc block")
		assertValues(t, d, map[string]float64{score: 0.3, "hw.status{failed,gpu}": 1, "hw.errors{driver,gpu}": 3})
		assert.Equal(t, "reset_device,device_error", d.Verdict())
		assertValues(t, r.Next(secondCard, 1), map[string]float64{score: 1, errorsFactor: 1})
		assertValues(t, logKernelMessage("GPU reset(1) succeeded!"), map[string]float64{score: 0.79, "hw.status{ok,gpu}": 1})
	})
}

func TestDRMEachTemperatureHasItsOwnLimit(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		s.write(firstCard, map[string]string{amdHwmon + "temp1_input": "90000", amdHwmon + "temp2_input": "109000"})
		r := s.start()
		assertValues(t, r.Next(firstCard, 5), map[string]float64{
			"hw.status{ok,gpu}": 1, "hw.temperature.limit{high.degraded,hotspot}": 110, "hw.temperature.limit{high.critical,hotspot}": 115,
		})
		s.write(firstCard, map[string]string{amdHwmon + "temp2_input": "110000"})
		assert.Equal(t, "inspect,overheating", r.AwaitState(firstCard, "degraded").Verdict())
	})
}

func TestDRMImplausibleValuesAreCountedAndReadErrorsAreNotFaults(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		s.write(firstCard, map[string]string{
			"gpu_busy_percent": "4294967295", "mem_info_vram_used": "18446744073709551615", amdHwmon + "temp1_input": "511000", amdHwmon + "power1_average": "many",
		})
		r := s.start()
		d := r.Next(firstCard, 1)
		assertAbsent(t, d, "hw.gpu.utilization", "hw.gpu.memory.u", "device_health.gpu.memory.free", "hw.temperature{core}", "hw.power")
		assertValues(t, d, map[string]float64{"device_health.rejected_readings": 4, "hw.temperature{hotspot}": 50})

		// Like amdgpu's files during a reset, a directory can be opened and not read.
		for name := range radeonFiles {
			require.NoError(t, os.Remove(s.file(firstCard, name)))
			require.NoError(t, os.Mkdir(s.file(firstCard, name), 0o750))
		}
		d = r.Next(firstCard, 1)
		assertAbsent(t, d, "hw.temperature", "hw.gpu", "device_health.score")
		assertValues(t, d, map[string]float64{"device_health.rejected_readings": 4, "device_health.available": 1})
		assert.Equal(t, "unknown", d.State())
	})
}

func TestDRMUnreadableOrInvalidCounterIsNotTakenForAReset(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		s.write(firstCard, map[string]string{"ras/umc_err_count": "ue: 2\nce: 5\nde: 0\n", "ras/gfx_err_count": "ue: 0\nce: 1\n"})
		r := s.start()
		writeCounterAndCheck := func(umc, state string, uncorrected float64) {
			t.Helper()
			s.write(firstCard, map[string]string{"ras/umc_err_count": umc})
			d := r.Next(firstCard, 2)
			assert.Equal(t, state, d.State())
			assertValues(t, d, map[string]float64{"hw.errors{uncorrected,gpu}": uncorrected, "hw.errors{corrected,gpu}": 6})
		}
		writeCounterAndCheck("ue: 2\nce: 5\n", "ok", 2)
		writeCounterAndCheck("Query currently inaccessible\n", "ok", 2)
		writeCounterAndCheck("ue: 1048562\nce: 5\n", "ok", 2)
		assert.Empty(t, r.Events(""))
		writeCounterAndCheck("ue: 1048563\nce: 5\n", "failed", 3)
		writeCounterAndCheck("Query currently inaccessible\n", "failed", 3)
		writeCounterAndCheck("ue: 0\nce: 5\n", "ok", 0)
	})
}

func TestDRMArcHasNoPCIeWidthFaultUnderLoad(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		const idle, energy = "tile0/gt0/gtidle/idle_residency_ms", "hwmon/hwmon1/energy1_input"
		s.addCard(0, firstCard, "xe", map[string]string{
			"current_link_width": "1", "current_link_speed": "2.5 GT/s PCIe", "hwmon/hwmon1/name": "xe", idle: "1000", energy: "1000000",
		})
		r := s.start("initial_delay: 1s")
		synctest.Wait()
		for second := 1; second <= 5; second++ {
			s.write(firstCard, map[string]string{idle: fmt.Sprint(1000 + 250*second), energy: fmt.Sprint(1000000 + 150000000*second)})
			d := r.Next(firstCard, 1)
			assertValues(t, d, map[string]float64{"hw.gpu.utilization{general}": 0.75, "hw.power{gpu}": 150, "hw.status{ok,gpu}": 1})
			assertAbsent(t, d, "device_health.pcie")
		}
	})
}

func TestDRMBlockedReadAffectsOnlyItsCard(t *testing.T) {
	s := newSysfs(t)
	s.addCard(0, firstCard, "amdgpu", radeonFiles)
	s.addCard(1, secondCard, "amdgpu", radeonFiles)
	r := s.start(hangTimeout, "{collection_interval: 20ms, health: {silent_after: 6s}}")
	r.AwaitState(firstCard, "ok")

	release := s.block(amdHwmon + "temp1_input")
	d := r.AwaitState(firstCard, "degraded")
	assert.Equal(t, []string{"offline", "none,unresponsive"}, []string{d.Status(), d.Verdict()})
	assertAbsent(t, d, "hw.temperature")
	assert.Equal(t, "inspect,silent", r.AwaitState(firstCard, "failed").Verdict())
	assert.Equal(t, "ok", r.Next(secondCard, 10).State())
	var stacks bytes.Buffer
	require.NoError(t, pprof.Lookup("goroutine").WriteTo(&stacks, 2))
	assert.LessOrEqual(t, strings.Count(stacks.String(), "drm.(*reader).read("), 2, "each card must have at most one read in progress")

	release()
	assertValues(t, r.AwaitState(firstCard, "ok"), map[string]float64{"hw.temperature{core}": 45, "device_health.consecutive_failures": 0})
	r.AwaitEvents("device.state", 3)
	assert.Equal(t, []string{firstCard + " degraded unresponsive", firstCard + " failed silent", firstCard + " ok none"}, r.stateChanges())
}

func TestDRMDeadlineDoesNotWaitForTheNextCollection(t *testing.T) {
	s := newSysfs(t)
	s.addCard(0, firstCard, "amdgpu", radeonFiles)
	s.block("gpu_busy_percent")
	r := s.start(hangTimeout, "collection_interval: 1h")
	assert.Equal(t, "unresponsive", r.AwaitEvents("device.state", 1)[0].Attributes["device_health.reason"])
}

func TestDRMCardThatHangsBeforeItIsIdentified(t *testing.T) {
	s := newSysfs(t)
	s.addCard(0, firstCard, "amdgpu", radeonFiles)
	s.addCard(1, secondCard, "amdgpu", radeonFiles)
	release := s.block("uevent")
	r := s.start(hangTimeout, "collection_interval: 20ms")
	r.AwaitValue(telemetrytest.Host, drmUp, 0)
	r.AwaitState(secondCard, "ok")
	assert.Contains(t, r.warnings()[0], "card0 cannot be identified")
	release()
	r.AwaitState(firstCard, "ok")
	r.AwaitValue(telemetrytest.Host, drmUp, 1)
}

func TestDRMSuspendedCardIsNotWoken(t *testing.T) {
	s := newSysfs(t)
	s.addCard(0, firstCard, "amdgpu", radeonFiles)
	s.write(firstCard, map[string]string{"power/runtime_status": "suspended\n"})
	// Reading any of these files would make the card unresponsive.
	var releases []func()
	for name := range radeonFiles {
		if name != "power/runtime_status" && name != amdHwmon+"name" {
			releases = append(releases, s.block(name))
		}
	}
	r := s.start("collection_interval: 20ms")
	d := r.Next(firstCard, 3)
	assert.Equal(t, []string{"unknown", "none,suspended"}, []string{d.State(), d.Verdict()})
	assertAbsent(t, d, "hw.temperature", "device_health.score")
	for _, release := range releases {
		release()
	}
	s.write(firstCard, map[string]string{"power/runtime_status": "active\n"})
	r.AwaitState(firstCard, "ok")
}

// longestGap returns the longest time between two reports. Use it only on a fake clock.
func longestGap(history []telemetrytest.Device) (gap time.Duration) {
	for i := 1; i < len(history); i++ {
		gap = max(gap, history[i].Time.Sub(history[i-1].Time))
	}
	return gap
}

func TestDRMIdleCardIsLeftUnreadLongEnoughToSuspend(t *testing.T) {
	for name, test := range map[string]struct {
		files map[string]string
		gap   time.Duration
	}{
		"idle":                          {gap: 6 * time.Second},
		"busy":                          {map[string]string{"gpu_busy_percent": "40"}, time.Second},
		"autosuspend is disabled":       {map[string]string{"power/control": "on\n"}, time.Second},
		"autosuspend delay is too long": {map[string]string{"power/autosuspend_delay_ms": "30000\n"}, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulated(t, func(t *testing.T, s *sysfs) {
				s.addCard(0, firstCard, "amdgpu", radeonFiles)
				s.write(firstCard, map[string]string{"power/control": "auto\n", "power/autosuspend_delay_ms": "5000\n"})
				s.write(firstCard, test.files)
				r := s.start()
				time.Sleep(100 * time.Second)
				assert.Equal(t, test.gap, longestGap(r.History(firstCard)))
				assert.GreaterOrEqual(t, len(r.History(firstCard)), 95, "a card that does not suspend must be read at the normal interval")
				assert.Empty(t, r.Events(""))
			})
		})
	}
}

func TestDRMCardsAreAddedRenumberedAndRemoved(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		r := s.start()
		r.AwaitState(firstCard, "ok")
		s.addCard(1, secondCard, "amdgpu", radeonFiles)
		s.write(secondCard, map[string]string{amdHwmon + "temp1_input": "60000"})
		r.AwaitState(secondCard, "ok")

		s.unbind(0)
		s.unbind(1)
		s.bind(1, firstCard)
		s.bind(0, secondCard)
		assertValues(t, r.Next(firstCard, 1), map[string]float64{"hw.temperature{core}": 45})
		assertValues(t, r.Next(secondCard, 1), map[string]float64{"hw.temperature{core}": 60})
		assert.Empty(t, r.Events(""), "renumbering the cards must not cause events")

		s.unbind(1)
		require.NoError(t, os.Symlink("../../drivers/vfio-pci", s.file(firstCard, "driver")))
		assert.Equal(t, "none,driver_absent", r.AwaitState(firstCard, "unknown").Verdict(), "the card is passed through to a virtual machine")
		require.NoError(t, os.RemoveAll(s.file(firstCard, "")))
		r.AwaitState(firstCard, "failed")
		d := r.Next(firstCard, 3)
		assert.Equal(t, []string{"offline", "inspect,vanished"}, []string{d.Status(), d.Verdict()})
		s.addCard(2, firstCard, "amdgpu", radeonFiles)
		r.AwaitState(firstCard, "ok")

		require.NoError(t, os.Rename(s.path(), s.path()+".unmounted"))
		assert.Equal(t, "none,access_lost", r.AwaitState(secondCard, "unknown").Verdict())
		require.NoError(t, os.Rename(s.path()+".unmounted", s.path()))
		r.AwaitState(secondCard, "ok")
	})
}

func TestDRMWarnsIfNoCardHasASupportedDriver(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		for i, driver := range []string{"nvidia", "vfio-pci", "ast", "simple-framebuffer"} {
			s.addCard(i, fmt.Sprintf("0000:0%d:00.0", i), driver, radeonFiles)
		}
		telemetrytest.Tree(t, s.path("class/drm"), map[string]string{
			"card9-DP-1/device/uevent": "DRIVER=amdgpu\nPCI_SLOT_NAME=" + secondCard, "renderD128/device/uevent": "DRIVER=amdgpu\nPCI_SLOT_NAME=" + secondCard,
		})
		r := s.start()
		assertValues(t, r.Next(telemetrytest.Host, 3), map[string]float64{drmUp: 0})
		assert.Empty(t, r.IDs())
		require.Len(t, r.warnings(), 1)
		assert.Contains(t, r.warnings()[0], "has the amdgpu, radeon, i915 or xe driver: load it, or take drm out of backends")
	})
}

func TestDRMIndexSelectsACardUnlessAnNVIDIAGPUIsOnTheBus(t *testing.T) {
	for vendor, want := range map[string][]string{"0x1a03": {secondCard}, "0x10de": {firstCard, secondCard}} {
		simulated(t, func(t *testing.T, s *sysfs) {
			s.addCard(0, firstCard, "amdgpu", radeonFiles)
			s.addCard(1, secondCard, "amdgpu", radeonFiles)
			s.write("0000:1a:00.0", map[string]string{"vendor": vendor, "class": "0x030000"})
			r := s.start("devices: {exclude: [0]}")
			r.Next(secondCard, 2)
			assert.Equal(t, want, r.IDs())
		})
	}
}
