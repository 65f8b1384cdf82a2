package opencltest

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed standin/shim.c
var shimSource []byte

var compileShim = sync.OnceValues(func() ([]byte, error) { return compileLibrary(shimSource) })

const poclDriver = "/etc/OpenCL/vendors/pocl.icd"

// Fault is what the shim does to a device.
type Fault string

// The faults. All but Slow happen once.
const (
	// FlipMemory flips a bit in the device's memory, and FlipResult in what is read from it.
	FlipMemory Fault = "flip_memory"
	FlipResult Fault = "flip_result"
	// Slow makes kernels a third as fast.
	Slow             Fault = "slow"
	SkipKernel       Fault = "skip_kernel"
	HangInKernel     Fault = "hang"
	CrashInKernel    Fault = "crash"
	RefuseAllocation Fault = "refuse_allocation"
)

// Shimmed is a PoCL device, which really runs kernels.
type Shimmed struct {
	// Properties replace PoCL's. With [GPU] and [Device.At], the device passes for a GPU of the stand-in NVML.
	Properties Device
	Fault      Fault
	// After is how many calls succeed before the fault.
	After int
}

// Shim is a library in front of PoCL.
type Shim struct {
	// Env has the variables that give a process the shim and its devices.
	Env []string

	log string
}

// NewShim skips the test if PoCL is not installed. Each device has 128 MiB of memory.
func NewShim(tb testing.TB, devices ...Shimmed) *Shim {
	tb.Helper()
	if _, err := os.Stat(poclDriver); err != nil && os.Getenv("CI") != "true" {
		tb.Skip("PoCL is not installed")
	}
	library, err := compileShim()
	require.NoError(tb, err)
	dir := tb.TempDir()
	s := &Shim{log: filepath.Join(dir, "log")}
	require.NoError(tb, os.WriteFile(s.log, nil, 0o600))
	require.NoError(tb, os.WriteFile(filepath.Join(dir, "shim.so"), library, 0o600))
	s.Env = []string{
		"LD_PRELOAD=" + filepath.Join(dir, "shim.so"), "SHIM_LOG=" + s.log, "OCL_ICD_VENDORS=" + poclDriver,
		"POCL_DEVICES=" + strings.TrimSpace(strings.Repeat("basic ", len(devices))),
	}
	for i, d := range devices {
		s.Env = append(s.Env, fmt.Sprintf("SHIM_FAULT_%d=%s", i, d.Fault), fmt.Sprintf("SHIM_AFTER_%d=%d", i, d.After))
		properties := Device{}
		maps.Copy(properties, d.Properties)
		for property, value := range properties.Long(GlobalMemory, 128<<20).Int(UnifiedMemory, 1) {
			s.Env = append(s.Env, fmt.Sprintf("SHIM_PROPERTY_%d_%d=%x", i, property, value))
		}
	}
	return s
}

// Opening is one process's opening of a device.
type Opening struct {
	Device, PID int
	// Visible is the process's CUDA_VISIBLE_DEVICES, or "-".
	Visible string
}

// Openings lists the devices that have been opened so far.
func (s *Shim) Openings() (openings []Opening) {
	content, _ := os.ReadFile(s.log) // An unreadable log lists nothing, which fails the test that expects something.
	for line := range strings.Lines(string(content)) {
		var o Opening
		if _, err := fmt.Sscan(line, &o.Device, &o.PID, &o.Visible); err == nil {
			openings = append(openings, o)
		}
	}
	return openings
}
