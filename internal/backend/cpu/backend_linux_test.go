package cpu

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/backend"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/backendtest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

type files = map[string]string

func procStatFile(user, system, idle int) files {
	return files{"proc/stat": fmt.Sprintf("cpu  %d 0 %d %d 0 0 0 0 0 0\nbtime 1700000000\n", user, system, idle)}
}

func trainerProcessFiles(pid, started, user int) files {
	dir := fmt.Sprint("proc/", pid)
	return files{
		dir + "/stat":   fmt.Sprintf("%d (train er) R 1 1 1 0 -1 0 0 0 0 0 %d 50 0 0 20 0 120 0 %d%s\n", pid, user, started, strings.Repeat(" 0", 30)),
		dir + "/comm":   "trainer\n",
		dir + "/statm":  "4000 900 100 0 0 0 0\n",
		dir + "/status": "Name:\ttrainer\n",
		dir + "/cgroup": "0::/job\n",
	}
}

// fakeMachine is a backend that reads a temporary directory and uses a fake clock.
type fakeMachine struct {
	t       *testing.T
	root    string
	backend *Backend
	log     *observer.ObservedLogs
}

// read changes some files, and reads ten seconds later.
func (m *fakeMachine) read(changes ...files) backend.Result {
	for _, change := range changes {
		telemetrytest.Tree(m.t, m.root, change)
	}
	time.Sleep(10 * time.Second)
	result, err := m.backend.Read(m.t.Context(), backendtest.NoProgress{})
	require.NoError(m.t, err)
	return result
}

func withMachine(t *testing.T, config Config, trees []files, test func(*testing.T, *fakeMachine)) {
	t.Helper()
	all := files{
		"proc/meminfo": "MemTotal: 1000000 kB\nMemFree: 1000 kB\nMemAvailable: 750000 kB\n",
		"proc/cpuinfo": "processor\t: 0\nvendor_id\t: GenuineIntel\nmodel name\t: Test CPU\ncpu MHz\t\t: 2100.5\n\n" +
			"processor\t: 1\n\nprocessor\t: 2\n\nprocessor\t: 3\n\n",
	}
	for _, tree := range append([]files{procStatFile(0, 0, 0)}, trees...) {
		maps.Copy(all, tree)
	}
	root := telemetrytest.Tree(t, t.TempDir(), all)
	synctest.Test(t, func(t *testing.T) {
		core, log := observer.New(zap.WarnLevel)
		m := &fakeMachine{t: t, root: root, log: log, backend: New(config, backend.Settings{Root: host.Root(root), Logger: zap.New(core)})}
		m.read()
		test(t, m)
	})
}

func valuesOf(observation health.Observation) map[device.Sensor]float64 {
	values := map[device.Sensor]float64{}
	for _, reading := range observation.Readings {
		values[reading.Sensor] = reading.Value
	}
	return values
}

func TestHost(t *testing.T) {
	sensors := files{
		"sys/class/hwmon/hwmon0/name": "amdgpu\n", "sys/class/hwmon/hwmon0/temp1_input": "99000\n",
		"sys/class/hwmon/hwmon1/name": "coretemp\n", "sys/class/hwmon/hwmon1/temp1_input": "51000\n",
		"sys/class/hwmon/hwmon1/temp1_max": "90000\n", "sys/class/hwmon/hwmon1/temp1_crit": "100000\n",
		"sys/class/hwmon/hwmon2/name": "coretemp\n", "sys/class/hwmon/hwmon2/temp1_input": "63500\n",
		"sys/devices/system/cpu/cpufreq/boost":                    "1\n",
		"sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq": "1000000\n",
		"sys/devices/system/cpu/cpufreq/policy1/scaling_cur_freq": "3000000\n",
		"sys/devices/system/cpu/cpufreq/policy1/cpuinfo_max_freq": "3500000\n",
	}
	withMachine(t, Config{}, []files{sensors}, func(t *testing.T, m *fakeMachine) {
		host := m.read(procStatFile(2000, 1000, 1000)).Observations[0]
		assert.Equal(t, device.Identity{ID: "cpu", Kind: device.KindCPU, Backend: device.BackendCPU, Name: "Test CPU", Vendor: "GenuineIntel"}, host.Identity)
		assert.Equal(t, map[device.Sensor]float64{
			device.CPUUserUtilization: 0.5, device.CPUSystemUtilization: 0.25, device.ComputeUtilization: 0.75,
			device.MemoryTotal: 1024e6, device.MemoryUsed: 256e6, device.MemoryFree: 768e6,
			device.Temperature: 63.5, device.TemperatureOperatingLimit: 90, device.TemperatureSlowdownLimit: 100,
			device.CPUClock: 2e9, device.CPUClockLimit: 3.5e9,
		}, valuesOf(host))
	})
}

func TestUnavailableHostReadingsAreNotReported(t *testing.T) {
	withMachine(t, Config{}, nil, func(t *testing.T, m *fakeMachine) {
		want := map[device.Sensor]float64{device.MemoryTotal: 1024e6, device.MemoryUsed: 256e6, device.MemoryFree: 768e6, device.CPUClock: 2100.5e6}
		assert.Equal(t, want, valuesOf(m.read(procStatFile(1, 0, 1)).Observations[0]), "too few ticks")
		m.read(procStatFile(2000, 1000, 1000))
		assert.Equal(t, want, valuesOf(m.read(procStatFile(1000, 1000, 5000)).Observations[0]), "the counters decreased")

		require.NoError(t, os.Remove(m.root+"/proc/meminfo"))
		result := m.read()
		assert.Equal(t, device.ReasonAccessLost, result.Problem.Reason)
		assert.Equal(t, device.ReasonAccessLost, result.Observations[0].Outage.Reason)
	})
}

func TestAMDsDieTemperatureIsPreferred(t *testing.T) {
	sensors := files{
		"sys/class/hwmon/hwmon0/name": "k10temp\n", "sys/class/hwmon/hwmon0/temp1_input": "77000\n",
		"sys/class/hwmon/hwmon0/temp2_label": "Tdie\n", "sys/class/hwmon/hwmon0/temp2_input": "50000\n",
	}
	withMachine(t, Config{}, []files{sensors}, func(t *testing.T, m *fakeMachine) {
		assert.InDelta(t, 50, valuesOf(m.read().Observations[0])[device.Temperature], 0)
	})
}

func TestProcessIsMeasuredAgainstItsCgroup(t *testing.T) {
	page := float64(os.Getpagesize())
	limits := files{"sys/fs/cgroup/job/cpu.max": "50000 100000\n", "sys/fs/cgroup/job/memory.max": fmt.Sprintf("%.0f\n", 1000*page)}
	config := Config{Processes: []host.Selector{{Executable: "trainer"}}, MaxProcesses: 1}
	withMachine(t, config, []files{trainerProcessFiles(7, 100, 0), limits}, func(t *testing.T, m *fakeMachine) {
		process := m.read(trainerProcessFiles(7, 100, 400)).Observations[1]
		assert.Equal(t, []string{"process-7", "trainer"}, []string{process.ID, process.Name})
		assert.Equal(t, map[device.Sensor]float64{
			device.CPUUserTime: 4, device.CPUSystemTime: 0.5, device.Threads: 120,
			device.CPUUserUtilization: 0.8, device.CPUSystemUtilization: 0, device.ComputeUtilization: 0.8,
			device.MemoryUsed: 900 * page, device.MemoryPrivate: 800 * page, device.MemoryVirtual: 4000 * page, device.MemoryUtilization: 0.9,
		}, valuesOf(process))

		require.NoError(t, os.RemoveAll(m.root+"/sys/fs/cgroup"))
		reused := m.read(trainerProcessFiles(7, 900, 1000)).Observations[1]
		assert.Equal(t, 8*time.Second, reused.Started.Sub(process.Started))
		assert.NotContains(t, valuesOf(reused), device.ComputeUtilization, "the pid was reused by another process")
		assert.InDelta(t, 0.25, valuesOf(m.read(trainerProcessFiles(7, 900, 2000)).Observations[1])[device.ComputeUtilization], 0, "one of the host's four CPUs")

		m.read(trainerProcessFiles(8, 100, 0))
		assert.Len(t, m.read().Observations, 2)
		assert.Equal(t, 1, m.log.Len(), "one warning that too many processes match")

		assert.Len(t, m.read(files{"proc/7/statm": "0 0 0 0 0 0 0\n"}).Observations, 1, "a zombie")
	})
}
