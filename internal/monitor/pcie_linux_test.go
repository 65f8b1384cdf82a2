package monitor

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/state"
)

// GPU A has a root port to itself. B and C share a switch, and D shares one with a disk.
const (
	rootA, gpuA, audioA                = "0000:00:01.0", "0000:01:00.0", "0000:01:00.1"
	rootBC, portB, gpuB, portC, gpuC   = "0000:00:02.0", "0000:02:00.0", "0000:03:00.0", "0000:02:01.0", "0000:04:00.0"
	rootD, portD, gpuD, diskPort, disk = "0000:00:03.0", "0000:05:00.0", "0000:06:00.0", "0000:05:01.0", "0000:07:00.0"
)

// busFixture is a sysfs tree, and a monitor of its GPUs.
type busFixture struct {
	*Monitor
	tb     testing.TB
	root   host.Root
	stored map[string]state.Device
	stop   func()

	mu     sync.Mutex
	listed []string
	events []string
	uids   map[string]bool
}

func newBusFixture(tb testing.TB) *busFixture {
	f := &busFixture{
		tb: tb, root: host.Root(tb.TempDir()), stored: map[string]state.Device{}, stop: func() {},
		listed: []string{gpuA, gpuB, gpuC, gpuD}, uids: map[string]bool{},
	}
	for _, path := range [][]string{{rootA, gpuA}, {rootA, audioA}, {rootBC, portB, gpuB}, {rootBC, portC, gpuC}, {rootD, portD, gpuD}, {rootD, diskPort, disk}} {
		f.plug(path...)
	}
	return f
}

func (f *busFixture) plug(path ...string) {
	for i, address := range path {
		if inventory.PCIDeviceAt(f.root, address).Exists() {
			continue
		}
		dir := filepath.Join("devices/pci0000:00", filepath.Join(path[:i+1]...))
		require.NoError(f.tb, os.MkdirAll(f.root.Path("sys", dir), 0o700))
		f.link("bus/pci/devices/"+address, "../../../"+dir)
		if i < len(path)-1 {
			f.write(address, "class", "0x060400")
			bus := path[i+1][:len("0000:00")]
			f.link("class/pci_bus/"+bus, "../../"+dir+"/pci_bus/"+bus)
		}
		for _, name := range []string{"correctable", "nonfatal", "fatal"} {
			f.count(address, name, 0)
		}
	}
	f.countAtRoot(path[0], 0)
}

func (f *busFixture) link(name, target string) {
	require.NoError(f.tb, os.MkdirAll(filepath.Dir(f.root.Path("sys", name)), 0o700))
	require.NoError(f.tb, os.Symlink(target, f.root.Path("sys", name)))
}

func (f *busFixture) write(address, name, text string) {
	require.NoError(f.tb, os.WriteFile(filepath.Join(string(inventory.PCIDeviceAt(f.root, address)), name), []byte(text+"\n"), 0o600))
}

func (f *busFixture) count(address, severity string, total int) {
	f.write(address, "aer_dev_"+severity, fmt.Sprint("Undefined 7\nDLP 7\nTOTAL_ERR ", total))
}

func (f *busFixture) countAtRoot(address string, total int) {
	f.write(address, "aer_rootport_total_err_fatal", fmt.Sprint(total))
}

func (f *busFixture) Read(context.Context, backend.Progress) (result backend.Result, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, address := range f.listed {
		result.Observations = append(result.Observations, health.Observation{
			Identity: device.Identity{ID: address, PCIAddress: address}, Time: time.Now(), Readings: device.Readings{{Sensor: device.Temperature, Value: 40}},
		})
	}
	return result, nil
}

func (f *busFixture) record(change state.DeviceChange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if change.State != nil {
		f.stored[change.ID] = *change.State
	}
	for _, e := range change.Events {
		if e.Error == nil {
			continue
		}
		f.events = append(f.events, fmt.Sprint(e.Error.DeviceID, " ", e.Error.Code, " ", e.Count))
		assert.False(f.tb, e.UID != "" && f.uids[e.UID], "two events have one uid")
		f.uids[e.UID] = true
	}
}

// start starts a monitor, in place of any that runs.
func (f *busFixture) start(hasLog bool) {
	f.stop()
	f.Monitor = newMonitor(f.record, maps.Clone(f.stored), instance(device.BackendCUDA, f))
	f.settings.Root = f.root
	f.SetKernelLogReadable(hasLog)
	ctx, cancel := context.WithCancel(f.tb.Context())
	var running sync.WaitGroup
	running.Go(func() { f.Run(ctx) })
	f.stop = func() {
		cancel()
		running.Wait()
	}
	time.Sleep(2 * time.Second)
	synctest.Wait()
}

// log gives the monitor records of the form "address code".
func (f *busFixture) log(replayed bool, records ...string) {
	for _, text := range records {
		address, code, _ := strings.Cut(text, " ")
		r := newPCIeRecord(address, code, 1)
		r.Source = device.SourceKernelLog
		r.Replayed = replayed
		r.UID = rand.Text()
		f.RecordKernelError(&r.Error)
	}
}

// expect waits for an interval, and checks the codes of the GPUs' verdicts, and the error events since the last call.
func (f *busFixture) expect(verdicts string, events ...string) {
	f.tb.Helper()
	time.Sleep(10 * time.Second)
	synctest.Wait()
	var codes []string
	for _, s := range f.Latest().Snapshots {
		codes = append(codes, cmp.Or(s.Fault.Code, s.Fault.State.String()))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	assert.Equal(f.tb, verdicts, strings.Join(codes, " "))
	assert.Equal(f.tb, events, f.events)
	f.events = nil
}

func testBus(t *testing.T, name string, test func(*busFixture)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(newBusFixture(t)) }) })
}

func TestLoggedPCIeErrors(t *testing.T) {
	const fatal, nonFatal, failed, recovered = " pcie_fatal", " pcie_nonfatal", " pcie_recovery_failed", " pcie_recovered"
	testLive := func(name string, test func(*busFixture)) {
		testBus(t, name, func(f *busFixture) {
			f.start(true)
			f.KernelLogReplayed(false)
			test(f)
		})
	}
	testLive("belong once to each device below the port", func(f *busFixture) {
		f.log(false, rootBC+fatal, gpuB+failed, gpuC+failed, rootBC+failed, portD+" pcie_corrected")
		f.expect("ok pcie_recovery_failed pcie_recovery_failed ok", gpuB+fatal+" 1", gpuC+fatal+" 1", gpuD+" pcie_corrected 1")
	})
	testLive("of other devices fail nothing", func(f *busFixture) {
		f.log(false, disk+fatal, disk+failed, diskPort+failed, audioA+nonFatal, gpuA+failed, audioA+failed, rootA+failed)
		f.expect("ok ok ok ok")
	})
	testLive("of another function fail the card if its link is reset", func(f *busFixture) {
		f.log(false, audioA+fatal, gpuA+failed, rootA+failed)
		f.expect("pcie_recovery_failed ok ok ok", gpuA+failed+" 1")
	})
	testLive("end with a recovery, which ends no other fault", func(f *busFixture) {
		f.log(false, gpuB+" 48", rootBC+fatal, rootBC+recovered)
		f.expect("ok 48 ok ok", gpuB+" 48 1", gpuB+fatal+" 1", gpuC+fatal+" 1")
	})
	testLive("reach a device that has left the bus", func(f *busFixture) {
		require.NoError(f.tb, os.RemoveAll(f.root.Path("sys")))
		f.expect("ok ok ok ok")
		f.log(false, rootA+fatal)
		f.expect("pcie_fatal ok ok ok", gpuA+fatal+" 1")
	})
	testBus(t, "from before the start count unless recovered", func(f *busFixture) {
		require.NoError(f.tb, os.Remove(string(inventory.PCIDeviceAt(f.root, gpuA))))
		f.countAtRoot(rootBC, 1)
		f.start(true)
		f.log(true, rootA+recovered, rootA+fatal, gpuB+fatal, portB+recovered, portD+failed, gpuD+recovered)
		f.KernelLogReplayed(false)
		f.expect("pcie_fatal ok ok ok", gpuA+fatal+" 1")
	})
	testBus(t, "from before the start end with a reset by the driver", func(f *busFixture) {
		f.start(true)
		f.log(true, rootBC+fatal)
		f.RecordReset(gpuB, true)
		f.KernelLogReplayed(false)
		f.expect("ok ok pcie_fatal ok", gpuC+fatal+" 1")
	})
	testBus(t, "reach a device that is listed later", func(f *busFixture) {
		f.listed = []string{gpuB}
		f.start(true)
		f.KernelLogReplayed(false)
		f.log(false, rootA+fatal)
		f.expect("ok")
		f.mu.Lock()
		f.listed = []string{gpuB, gpuA}
		f.mu.Unlock()
		f.expect("ok pcie_fatal", gpuA+fatal+" 1")
	})
	testBus(t, "that the log has lost are found in the counts", func(f *busFixture) {
		f.countAtRoot(rootA, 1)
		f.start(true)
		f.KernelLogReplayed(false)
		f.expect("pcie_fatal ok ok ok", gpuA+fatal+" 1")
		f.count(gpuB, "correctable", 1)
		f.expect("pcie_fatal ok ok ok")
	})
}

func TestCountedPCIeErrors(t *testing.T) {
	testBus(t, "are increases", func(f *busFixture) {
		f.count(portB, "correctable", 5000)
		f.count(gpuC, "nonfatal", 20)
		f.start(false)
		f.expect("ok ok ok ok")
		f.count(portB, "correctable", 5100)
		f.count(gpuC, "nonfatal", 21)
		f.count(disk, "correctable", 100)
		f.expect("ok predicted_failure ok ok", gpuB+" pcie_corrected 100", gpuC+" pcie_nonfatal 1")
	})
	testBus(t, "at a root port spare the neighbours that the counts clear", func(f *busFixture) {
		f.start(false)
		f.countAtRoot(rootBC, 1)
		f.count(portB, "fatal", 1)
		f.countAtRoot(rootD, 1)
		f.count(diskPort, "fatal", 1)
		f.expect("ok pcie_fatal ok ok", gpuB+" pcie_fatal 1")
	})
	testBus(t, "only at a root port fail its devices unless it has a disk", func(f *busFixture) {
		f.start(false)
		f.countAtRoot(rootA, 1)
		f.countAtRoot(rootD, 1)
		f.expect("pcie_fatal ok ok ok", gpuA+" pcie_fatal 1", gpuD+" pcie_fatal_unlocated 1")
	})
	testBus(t, "from before the start stay cleared", func(f *busFixture) {
		f.countAtRoot(rootA, 1)
		f.count(rootA, "fatal", 1)
		f.start(false)
		f.expect("pcie_fatal ok ok ok", gpuA+" pcie_fatal 1")
		_, err := f.Clear(f.tb.Context(), gpuA)
		require.NoError(f.tb, err)
		f.start(false)
		f.expect("ok ok ok ok")
		f.stop()
		f.countAtRoot(rootA, 2)
		f.start(false)
		f.expect("pcie_fatal ok ok ok", gpuA+" pcie_fatal 1")
	})
}

// BenchmarkPCIeCounts reads the counts of GPUs that each have a root port and a switch to themselves.
func BenchmarkPCIeCounts(b *testing.B) {
	for _, gpus := range []int{8, 80} {
		b.Run(fmt.Sprint(gpus, "GPUs"), func(b *testing.B) {
			f := newBusFixture(b)
			var paths []inventory.PCIPath
			for gpu := range gpus {
				var path inventory.PCIPath
				for bus := range 4 {
					path = append(path, fmt.Sprintf("%04x:%02x:00.0", gpu+1, bus))
				}
				f.plug(path...)
				paths = append(paths, path)
			}
			counts := newPCIeCounts(f.root)
			for b.Loop() {
				counts.read(paths)
			}
		})
	}
}
