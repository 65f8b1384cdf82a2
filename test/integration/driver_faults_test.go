//go:build linux && cgo

package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

const drmOnly = "{backends: {drm: }, collection_interval: 1s, initial_delay: 10ms}"

func onCard(address, text string) string { return "amdgpu " + address + ": amdgpu: " + text }

// plug puts a card on the bus. The driver may be empty.
func (s *sysfs) plug(address, vendor, class, model, driver string) {
	s.write(address, map[string]string{"vendor": vendor, "class": class, "device": model})
	if driver != "" {
		require.NoError(s.t, os.Symlink("../../drivers/"+driver, s.file(address, "driver")))
	}
}

// errorEvents returns the device, the code and the action of each error event.
func (r *testReceiver) errorEvents() (lines []string) {
	for _, e := range r.Events("device.error") {
		lines = append(lines, e.Attributes["hw.id"]+" "+e.Attributes["device_health.error.code"]+" "+e.Attributes["device_health.action"])
	}
	return lines
}

func TestAMDHangIsOneErrorAndEndsWithTheReset(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		s.addCard(1, secondCard, "amdgpu", radeonFiles)
		r, log := s.startAfter([]string{"[drm] Initialized amdgpu 3.61.0 for " + secondCard + " on minor 1"}, drmOnly)
		r.Next(secondCard, 1)
		for range 20 {
			log(onCard(secondCard, "MES failed to respond to msg=REMOVE_QUEUE"), onCard(secondCard, "MES might be in unrecoverable state, issue a GPU reset"))
		}
		assert.Equal(t, "reset_device,device_error", r.AwaitState(secondCard, "failed").Verdict())
		assert.Equal(t, "ok", r.Next(firstCard, 2).State())
		assert.Equal(t, []string{secondCard + " amd_queue_timeout restart_workload", secondCard + " amd_queue_hang reset_device"}, r.errorEvents())
		log(onCard(secondCard, "GPU reset(1) succeeded!"))
		r.AwaitState(secondCard, "ok")
	})
}

func TestLineWithNoAddressBelongsToTheOnlyCard(t *testing.T) {
	for secondDriver, want := range map[string]string{"vfio-pci": firstCard, "amdgpu": "amd"} {
		simulated(t, func(t *testing.T, s *sysfs) {
			s.addCard(0, firstCard, "amdgpu", radeonFiles)
			s.plug(secondCard, "0x1002", "0x120000", "0x74a1", secondDriver)
			r, _ := s.startAfter([]string{"amdgpu: qcm fence wait loop timeout expired"}, drmOnly)
			assert.Equal(t, want, r.AwaitEvents("device.error", 1)[0].Attributes["hw.id"])
		})
	}
}

func TestAMDFaultsFromBeforeTheStart(t *testing.T) {
	const started = "[drm] Initialized amdgpu 3.61.0 for " + firstCard + " on minor 0"
	lost, hang := onCard(firstCard, "device lost from bus!"), onCard(firstCard, "MES ring buffer is full.")
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"lost, with files that can still be read": {[]string{started, lost}, "failed"},
		"lost and found again":                    {[]string{lost, started}, "ok"},
		"hung":                                    {[]string{hang}, "failed"},
		"hung and reset":                          {[]string{hang, onCard(firstCard, "GPU reset(1) succeeded!")}, "ok"},
		"started at the second attempt":           {[]string{onCard(firstCard, "Fatal error during GPU init")}, "ok"},
	} {
		simulated(t, func(t *testing.T, s *sysfs) {
			s.addCard(0, firstCard, "amdgpu", radeonFiles)
			r, _ := s.startAfter(c.lines, drmOnly)
			assert.Equal(t, c.want, r.Next(firstCard, 3).State(), name)
			if c.want == "ok" {
				assert.Empty(t, r.Events("device.state"), name)
			}
		})
	}
}

func TestCardThatItsDriverCouldNotStart(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		const startedAndUnbound, ofGuest, intelCard = "0000:84:00.0", "0000:85:00.0", "0000:86:00.0"
		failed := func(address string) string { return "amdgpu: probe of " + address + " failed with error -110" }
		s.plug(firstCard, "0x1002", "0x120000", "0x74a1", "")
		s.plug(startedAndUnbound, "0x1002", "0x030000", "0x744c", "")
		s.plug(ofGuest, "0x1002", "0x120000", "0x74a1", "vfio-pci")
		s.plug(intelCard, "0x8086", "0x030000", "0xe20b", "")
		r, log := s.startAfter([]string{
			failed(firstCard), failed(ofGuest), failed(startedAndUnbound), "[drm] Initialized amdgpu 3.61.0 for " + startedAndUnbound + " on minor 0",
		}, drmOnly)
		r.AwaitState(firstCard, "failed")
		assert.Contains(t, r.errorEvents(), firstCard+" driver_start_failed inspect")
		log("xe " + intelCard + ": probe with driver xe failed with error -71")
		r.AwaitState(intelCard, "failed")
		assert.Equal(t, []string{firstCard, intelCard}, r.IDs())

		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		r.AwaitState(firstCard, "ok")
	})
}

func TestNVIDIAGPUThatIsReadAfterAFailedStartIsOK(t *testing.T) {
	nvmltest.New(t, nvmltest.H100s(1))
	r, log := newSysfs(t).startAfter(nil)
	r.Next(gpu0, 1)
	log("NVRM: GPU 0000:1a:00.0: RmInitAdapter failed! (0x24:0x51:1211)")
	r.AwaitEvents("device.state", 2)
	assert.Equal(t, []string{"0 failed device_error", "0 ok none"}, r.stateChanges())
}

func TestCardOnTheBusWithNoDriver(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		const starting = "0000:90:00.0"
		instinct := func(address, driver string) { s.plug(address, "0x1002", "0x120000", "0x74a1", driver) }
		s.addCard(0, firstCard, "amdgpu", radeonFiles)
		instinct(firstCard, "amdgpu")
		instinct(secondCard, "")
		instinct(starting, "amdgpu")
		// These are no fault: two cards for guests, a BMC's display, and two integrated GPUs.
		instinct("0000:84:00.0", "vfio-pci")
		instinct("0000:85:00.0", "")
		s.write("0000:85:00.0", map[string]string{"driver_override": "vfio-pci"})
		s.plug("0000:02:00.0", "0x1a03", "0x030000", "0x2000", "")
		s.plug("0000:00:02.0", "0x8086", "0x030000", "0x9a49", "")
		s.plug("0000:c1:00.0", "0x1002", "0x030000", "0x164e", "")
		r := s.start()
		r.Next(firstCard, 3)
		assert.Equal(t, []string{firstCard}, r.IDs(), "the driver is still starting its cards")

		s.addCard(1, starting, "amdgpu", radeonFiles)
		assert.Equal(t, "inspect,vanished", r.AwaitState(secondCard, "failed").Verdict())
		assert.Equal(t, []string{firstCard, secondCard, starting}, r.IDs())
	})
}

func TestInstinctDeferredErrorsAndLinks(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		// A gpu_metrics table of version 1.7 whose links are all up.
		table := append([]byte{24, 1, 1, 7}, make([]byte, 276)...)
		for link := range 8 {
			table[264+2*link] = 1
		}
		s.addCard(0, firstCard, "amdgpu", map[string]string{
			amdHwmon + "name": "amdgpu", amdHwmon + "temp2_input": "43000", "ras/aca_umc": "ue: 0\nce: 0\nde: 3\n", "gpu_metrics": string(table),
		})
		r := s.start()
		assert.Equal(t, "ok", r.Next(firstCard, 4).State())
		s.write(firstCard, map[string]string{"ras/aca_umc": "ue: 0\nce: 0\nde: 4\n"})
		assert.Equal(t, "inspect,device_error", r.AwaitState(firstCard, "predicted_failure").Verdict())
		table[266] = 0
		s.write(firstCard, map[string]string{"gpu_metrics": string(table)})
		assert.Equal(t, "inspect,xgmi_down", r.AwaitState(firstCard, "degraded").Verdict())
	})
}

func TestPowerFromEnergyIsJudgedAgainstTheLimit(t *testing.T) {
	simulated(t, func(t *testing.T, s *sysfs) {
		s.addCard(0, firstCard, "xe", map[string]string{amdHwmon + "name": "xe", amdHwmon + "energy1_input": "1000000", amdHwmon + "power1_max": "150000000"})
		r := s.start()
		r.Next(firstCard, 2)
		s.write(firstCard, map[string]string{amdHwmon + "energy1_input": "141000000"})
		assertValues(t, r.Next(firstCard, 1), map[string]float64{"hw.power{gpu}": 140})
		s.write(firstCard, map[string]string{amdHwmon + "energy1_input": "734000000"})
		assertAbsent(t, r.Next(firstCard, 1), "hw.power{")
	})
}
