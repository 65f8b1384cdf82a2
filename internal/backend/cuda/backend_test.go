package cuda

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/cuda/wire"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend/runner"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

const second = time.Second

// withGPUs runs a test on fake time, from one second after the first collection. Collections are 10 s apart.
func withGPUs(t *testing.T, count int, test func(*testing.T, *fakeDriver, *backendtest.Recorder)) {
	t.Helper()
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDriver(count)
		test(t, d, d.run(t, DefaultConfig(), root))
	})
}

func TestHungGPUIsSilentAfter30SecondsAndCostsTheOthersOneTimeout(t *testing.T) {
	for name, hang := range map[string]fakeGPU{"in every call": {id: "GPU-3", hangs: true}, "in one call": {id: "GPU-3", hangsInOneCall: true}} {
		t.Run(name, func(t *testing.T) {
			withGPUs(t, 8, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
				d.change(func() { d.gpus[3] = hang })
				r.SleepUntil(16 * second)
				assert.WithinDuration(t, time.Now(), r.Latest("GPU-7").Time, second)
				r.SleepUntil(205 * second)
				assert.Len(t, d.running(), 2, "the shared probe, and one retry")
				d.change(func() { d.gpus[3] = fakeGPU{id: "GPU-3"} })
				r.SleepUntil(210 * second)
				assert.Equal(t, []string{"0s ok", "15s unresponsive", "40s silent", "3m25s ok"}, r.Changes("GPU-3"))
				assert.Equal(t, []string{"0s ok"}, r.Changes("GPU-7"))
				assert.Equal(t, []string{"heartbeat_failure [GPU-3] NVML did not answer in 5s", "recovery"}, r.ProbeEvents())
				assert.Len(t, d.running(), 1)
			})
		})
	}
}

func TestEightHungGPUsAreAllSilentAfter30Seconds(t *testing.T) {
	withGPUs(t, 8, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() {
			for i := range d.gpus {
				d.gpus[i].hangs = true
			}
		})
		r.SleepUntil(41 * second)
		for _, g := range d.gpus {
			changes := r.Changes(g.id)
			assert.Equal(t, "40s silent", changes[len(changes)-1], g.id)
		}
	})
}

func TestHealthyGPUsBehindTwoHungOnesAreNotBlamed(t *testing.T) {
	withGPUs(t, 4, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() {
			d.gpus[0].hangs = true
			d.gpus[1].hangs = true
		})
		r.SleepUntil(22 * second)
		assert.Equal(t, []string{"0s ok"}, r.Changes("GPU-3"))
		assert.WithinDuration(t, time.Now(), r.Latest("GPU-3").Time, 2*second)
	})
}

func TestGPUThatHangsBrieflyIsBackAtOnceBesideOneThatStaysHung(t *testing.T) {
	withGPUs(t, 8, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.gpus[3].hangs = true })
		r.SleepUntil(29 * second)
		d.change(func() { d.gpus[4].hangs = true })
		r.SleepUntil(38 * second)
		d.change(func() { d.gpus[4].hangs = false })
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"0s ok", "35s unresponsive", "38s ok"}, r.Changes("GPU-4"))
	})
}

func TestSlowDriverBlamesNoGPUAndIsLoggedOnce(t *testing.T) {
	withGPUs(t, 8, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() {
			for i := range d.gpus {
				d.gpus[i].callTime = 500 * time.Millisecond
			}
		})
		r.SleepUntil(time.Minute)
		assert.Greater(t, r.LastReport().BatchDuration, 45*second, "the readings of the GPUs that are still waiting must not count as stale")
		r.SleepUntil(5 * time.Minute)
		for _, g := range d.gpus {
			assert.Equal(t, []string{"0s ok"}, r.Changes(g.id))
			assert.WithinDuration(t, time.Now(), r.Latest(g.id).Time, 80*second)
		}
		assert.Empty(t, r.ProbeEvents())
		assert.Equal(t, 8*callsPerRead*500*time.Millisecond, r.LastReport().BatchDuration)
		assert.Equal(t, 1, r.Log.Len())
		require.Len(t, r.Problems.Current(), 1)
		assert.Contains(t, r.Problems.Current()[0].Detail, "the driver is slow: reading all devices takes 1m8s")

		d.change(func() {
			for i := range d.gpus {
				d.gpus[i].callTime = 0
			}
		})
		r.SleepUntil(7 * time.Minute)
		assert.Empty(t, r.Problems.Current())
	})
}

func TestFirstReadIsNotCompleteUntilTheLastGPUHasAnswered(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDriver(2)
		d.gpus[1].callTime = second
		r := d.run(t, DefaultConfig(), root)
		r.SleepUntil(11 * second)
		assert.False(t, r.LastReport().Complete)
		r.SleepUntil(18 * second)
		assert.True(t, r.LastReport().Complete)
	})
}

func TestCrashIsBlamedOnTheGPUThatWasBeingRead(t *testing.T) {
	withGPUs(t, 3, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.gpus[1].crashes = true })
		r.SleepUntil(10 * time.Minute)
		assert.Equal(t, []string{"0s ok", "10s unresponsive", "40s silent"}, r.Changes("GPU-1"))
		assert.Equal(t, []string{"0s ok"}, r.Changes("GPU-2"))
		assert.Equal(t, []string{"crash [GPU-1] NVML crashed (SIGSEGV)", "recovery"}, r.ProbeEvents())
		assert.Less(t, len(d.probes), 40, "the retries back off")
	})
}

func TestKilledProbeIsReplacedAtOnceAndBlamesNoGPU(t *testing.T) {
	withGPUs(t, 1, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.running()[0].Kill()
		r.SleepUntil(2 * second)
		assert.Equal(t, []string{"crash [] the probe was killed", "recovery"}, r.ProbeEvents())
		assert.Equal(t, []string{"0s ok"}, r.Changes("GPU-0"))
	})
}

func TestProbeThatReachesALimitOfTheCollectorBlamesNoGPU(t *testing.T) {
	withGPUs(t, 2, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.limit = syscall.EAGAIN })
		r.SleepUntil(95 * second)
		assert.Contains(t, r.LastReport().Problem.Detail, "raise nproc")
		d.change(func() { d.limit = nil })
		r.SleepUntil(2 * time.Minute)
		for _, g := range d.gpus {
			assert.Equal(t, []string{"0s ok", "10s not_read", "1m40s ok"}, r.Changes(g.id))
		}
		assert.Empty(t, r.ProbeEvents())
	})
}

func TestProbeThatIsStoppedByASignalIsReplacedAndBlamesNoGPU(t *testing.T) {
	withGPUs(t, 2, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.running()[0].suspended.Store(true)
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"0s ok"}, r.Changes("GPU-0"))
		assert.Equal(t, []string{"heartbeat_failure [] the probe was stopped by a signal", "recovery"}, r.ProbeEvents())
	})
}

func TestInitializationThatHangsMakesEveryGPUSilentAfterInitTimeout(t *testing.T) {
	withGPUs(t, 2, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.initHangs = true })
		d.running()[0].Kill()
		r.SleepUntil(65 * second)
		assert.Equal(t, "NVML did not answer in 1m0s while initializing", r.LastReport().Problem.Detail)
		d.change(func() { d.initHangs = false })
		r.SleepUntil(66 * second)
		assert.Equal(t, []string{"0s ok", "1m1s silent", "1m5s ok"}, r.Changes("GPU-1"))
	})
}

func TestGPUThatIsSlowToAttachIsReadAfterOneRetry(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDriver(1)
		d.gpus[0].attachTime = 7 * second
		r := d.run(t, DefaultConfig(), root)
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"5s unresponsive", "20s gone"}, r.Changes("nvidia-0"))
		assert.Equal(t, []string{"20s ok"}, r.Changes("GPU-0"))
	})
}

// hostWithTwoCards returns a root whose PCI bus has two cards that the kernel module offers.
func hostWithTwoCards(t *testing.T) string {
	root := t.TempDir()
	for index := range 2 {
		card := "sys/bus/pci/devices/" + address(index)
		telemetrytest.Tree(t, root, map[string]string{
			card + "/vendor": inventory.NVIDIAVendor, card + "/class": "0x030200", fmt.Sprint("dev/nvidia", index): "",
			"proc/driver/nvidia/gpus/" + address(index) + "/information": fmt.Sprint("Device Minor: ", index),
		})
		require.NoError(t, os.Symlink("../../drivers/nvidia", filepath.Join(root, card, "driver")))
	}
	return root
}

func TestGPUThatWasRefusedOnceIsReadAgainAndIsNeverMissing(t *testing.T) {
	root := hostWithTwoCards(t)
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDriver(2)
		d.gpus[1].hidden = true
		r := d.run(t, DefaultConfig(), root)
		assert.Equal(t, []string{"GPU-0"}, r.IDs())
		d.change(func() { d.gpus[1].hidden = false })
		r.SleepUntil(11 * second)
		require.NoError(t, r.Pause(t.Context(), runner.Operator, second))
		r.SleepUntil(30 * second)
		assert.Equal(t, []string{"10s ok", "11s paused", "12s ok"}, r.Changes("GPU-1"))
		assert.Empty(t, r.Changes(address(1)))
	})
}

func TestLostGPUThatComesBackIsReadByANewProbe(t *testing.T) {
	withGPUs(t, 2, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.gpus[1].lost = true })
		r.SleepUntil(12*second + second/2)
		d.change(func() { d.gpus[1].lost = false })
		r.SleepUntil(30 * second)
		assert.Equal(t, []string{"0s ok", "10s lost", "13s ok"}, r.Changes("GPU-1"))
		assert.Empty(t, r.ProbeEvents())
	})
}

func TestGPUsAreKnownByTheirUUIDsWhenTheyAreRenumbered(t *testing.T) {
	withGPUs(t, 3, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		all := slices.Clone(d.gpus)
		d.change(func() { d.gpus = d.gpus[1:] })
		d.running()[0].Kill()
		r.SleepUntil(2*second + second/2)
		assert.Equal(t, 1, r.Latest("GPU-2").Index)
		d.change(func() { d.gpus = all })
		r.SleepUntil(9 * second)
		assert.Equal(t, []string{"0s ok", "1s vanished", "3s ok"}, r.Changes("GPU-0"))
		assert.Equal(t, []string{"0s ok"}, r.Changes("GPU-2"))
	})
}

func TestExpectedGPUIsMissingUntilTheDriverListsIt(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDriver(1)
		r := d.run(t, Config{ExpectedCount: 2, InitTimeout: time.Minute}, root)
		d.change(func() { d.gpus = append(d.gpus, fakeGPU{id: "GPU-1"}) })
		r.SleepUntil(9 * second)
		assert.Equal(t, []string{"0s vanished", "2s gone"}, r.Changes("nvidia-missing-1"))
		assert.Equal(t, []string{"GPU-0", "GPU-1"}, r.IDs())
	})
}

func TestPauseEndsEveryProbeAndBlamesNoGPU(t *testing.T) {
	withGPUs(t, 2, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.gpus[0].hangs = true })
		r.SleepUntil(19 * second)
		d.change(func() { d.gpus[1].callTime = second })
		r.SleepUntil(22 * second)
		require.Len(t, d.running(), 2)
		require.NoError(t, r.Pause(t.Context(), runner.Operator, time.Hour))
		assert.Empty(t, d.running())
		r.SleepUntil(5 * time.Minute)
		assert.Empty(t, d.running())

		d.change(func() { d.gpus = newFakeDriver(2).gpus })
		require.NoError(t, r.Resume(t.Context(), runner.Operator))
		r.SleepUntil(6 * time.Minute)
		assert.Equal(t, []string{"0s ok", "15s unresponsive", "22s paused", "5m0s unresponsive", "5m0s ok"}, r.Changes("GPU-0"))
		assert.Equal(t, []string{"0s ok", "22s paused", "5m0s ok"}, r.Changes("GPU-1"))
	})
}

func TestOccupantsComeFromANewReadAndLeaveOutAQuarantinedGPU(t *testing.T) {
	withGPUs(t, 3, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() { d.gpus[2].crashes = true })
		r.SleepUntil(12 * second)
		d.change(func() { d.gpus[0].pids = []int32{7} })
		occupants, err := r.Occupants(t.Context())
		require.NoError(t, err)
		assert.Equal(t, map[string][]int32{"GPU-0": {7}, "GPU-1": {}}, occupants)

		require.NoError(t, r.Pause(t.Context(), runner.Operator, time.Second))
		occupants, err = r.Occupants(t.Context())
		require.NoError(t, err)
		assert.Empty(t, occupants)
	})
}

func TestErrorsAreSentAtOnceAndCauseOneReadASecond(t *testing.T) {
	withGPUs(t, 1, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		var reports atomic.Int32
		r.OnReport(func() { reports.Add(1) })
		for range 250 {
			d.running()[0].reply(&wire.Message{Alert: &wire.Alert{DeviceID: "GPU-0", Code: "48"}})
			time.Sleep(10 * time.Millisecond)
		}
		r.SleepUntil(9 * second)
		require.Len(t, r.Errors(), 250)
		assert.Equal(t, "48", r.Errors()[0].Code)
		assert.Equal(t, int32(4), reports.Load())
	})
}

func TestAbsentDriverIsNoProbeFault(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		d := newFakeDriver(1)
		d.refusal = wire.Failure{Reason: device.ReasonDriverAbsent}
		r := d.run(t, DefaultConfig(), root)
		assert.Equal(t, runner.Down, r.LastReport().Presence)
		assert.Len(t, d.probes, 1)
		d.change(func() { d.refusal = wire.Failure{} })
		r.SleepUntil(11 * second)
		assert.Equal(t, []string{"10s ok"}, r.Changes("GPU-0"))
		assert.Empty(t, r.ProbeEvents())
	})
}

func assertNeverSilent(t *testing.T, r *backendtest.Recorder, id string) {
	t.Helper()
	changes := r.Changes(id)
	assert.NotContains(t, strings.Join(changes, ", "), "silent", id)
	assert.True(t, strings.HasSuffix(changes[len(changes)-1], " ok"), "%s: %v", id, changes)
}

func TestTimeSpentStartingProbesIsNoGPUsSilence(t *testing.T) {
	withGPUs(t, 8, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() {
			d.initTime = 10 * second
			for i := range d.gpus {
				d.gpus[i].attachTime = 7 * second
			}
		})
		d.running()[0].Kill()
		r.SleepUntil(10 * time.Minute)
		for _, g := range d.gpus {
			assertNeverSilent(t, r, g.id)
		}
	})
}

func TestOneShortHangIsNoFailureWhenInitializationIsSlow(t *testing.T) {
	withGPUs(t, 2, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() {
			d.initTime = 40 * second
			d.gpus[0].hangs = true
		})
		r.SleepUntil(16 * second)
		d.change(func() { d.gpus[0].hangs = false })
		r.SleepUntil(2 * time.Minute)
		assertNeverSilent(t, r, "GPU-0")
	})
}

func TestHungGPUIsFoundAlthoughItsOwnProbeCannotStart(t *testing.T) {
	withGPUs(t, 3, func(t *testing.T, d *fakeDriver, r *backendtest.Recorder) {
		d.change(func() {
			d.stuckGroup = "nvidia-2"
			for i := range d.gpus {
				d.gpus[i].hangs = true
			}
		})
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"0s ok", "25s unresponsive", "40s silent"}, r.Changes("GPU-2"))
	})
}

func TestGPUThatFailedBeforeTheStartKeepsItsIDWhileItsCardIsOnlyOnTheBus(t *testing.T) {
	root := hostWithTwoCards(t)
	synctest.Test(t, func(t *testing.T) {
		r := newFakeDriver(1).run(t, Config{ExpectedCount: 2, InitTimeout: time.Minute}, root, device.Identity{ID: "GPU-1", PCIAddress: address(1)})
		r.SleepUntil(time.Minute)
		assert.Equal(t, []string{"GPU-0", "GPU-1"}, r.IDs())
		assert.Equal(t, []string{"0s vanished"}, r.Changes("GPU-1"))
	})
}
