package nvmltest

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var defaultLibrary = sync.OnceValues(func() ([]byte, error) { return Compile() })

// TestDriver is a [Driver] whose errors fail a test.
type TestDriver struct {
	driver Driver
	tb     testing.TB
}

// New installs the stand-in for every process that the test starts.
func New(tb testing.TB, scenario []string) *TestDriver {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skip("NVML is read on Linux only")
	}
	d := &TestDriver{driver: Driver{Dir: tb.TempDir()}, tb: tb}
	tb.Setenv("LD_LIBRARY_PATH", d.driver.Dir)
	d.Install()
	d.Add(scenario...)
	return d
}

// Install puts the library in place, without the given symbols.
func (d *TestDriver) Install(without ...string) {
	library, err := defaultLibrary()
	if len(without) > 0 {
		library, err = Compile(without...)
	}
	require.NoError(d.tb, err)
	require.NoError(d.tb, d.driver.Install(library))
}

// Uninstall makes the library fail to load.
func (d *TestDriver) Uninstall() { require.NoError(d.tb, d.driver.Install(nil)) }

// Add appends lines to the scenario.
func (d *TestDriver) Add(lines ...string) { require.NoError(d.tb, d.driver.Add(lines...)) }

// Remove removes lines from the scenario.
func (d *TestDriver) Remove(lines ...string) { require.NoError(d.tb, d.driver.Remove(lines...)) }

// Trace makes processes that start afterwards record their calls. It returns a function that lists the calls so far, each as "GPU
// CALL[/ARGUMENT]". GPU is -2 for a call that takes no GPU.
func (d *TestDriver) Trace() func() []string {
	file := filepath.Join(d.driver.Dir, "calls")
	require.NoError(d.tb, os.WriteFile(file, nil, 0o600))
	return func() []string {
		content, err := os.ReadFile(file)
		require.NoError(d.tb, err)
		lines := strings.Split(string(content), "\n")
		return lines[:len(lines)-1]
	}
}

// ContainerProcesses distributes processes evenly over GPUs, each process in its own container. It returns the scenario lines, and a root
// directory whose /proc has the processes.
func ContainerProcesses(tb testing.TB, gpus, processes int) (scenario []string, root string) {
	cgroups := map[int]string{}
	for gpu := range gpus {
		var uses strings.Builder
		for range processes / gpus {
			pid := 1000 + len(cgroups)
			cgroups[pid] = fmt.Sprintf("0::/kubepods.slice/kubepods-pod%032x.slice/cri-containerd-%064x.scope", pid, pid)
			fmt.Fprintf(&uses, " %d:3", pid)
		}
		scenario = append(scenario, fmt.Sprint(gpu, " GetComputeRunningProcesses", &uses), fmt.Sprint(gpu, " GetProcessUtilization", &uses))
	}
	return scenario, telemetrytest.HostRunning(tb, cgroups)
}
