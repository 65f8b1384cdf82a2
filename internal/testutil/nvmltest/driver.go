// Package nvmltest builds a stand-in libnvidia-ml.so.1, for tests and the demo.
// No shipped binary imports it.
//
// The library reads its results from a scenario, which can change while it runs. Each line has the form
//
//	GPU CALL[/ARGUMENT[/ARGUMENT[-ARGUMENT]]] ANSWER
//
// The last line that matches a call applies.
//
//   - GPU is an index, * for any GPU, or - for a call that takes no GPU.
//   - CALL is the function's name without the prefix nvml or nvmlDevice, or * for any function.
//   - Field/ID/SCOPE is one field of GetFieldValues. An ID of 1000 or more is the GPM metric
//     ID-1000, and its scope is a MIG GPU instance. A ? before a field's value leaves its type unset.
//   - A list of processes is "PID:BYTES ..." or "PID:PERCENT ...". The samples after a + appear
//     only after the caller has asked for the number of samples.
//
// ANSWER is the values to return, or one of
//
//	!CODE     return that NVML error
//	!delay MS wait, and then use the earlier lines
//	!hang     block until the line is removed or overridden
//	!lock     block forever, and with it every other call of the process
//	!crash    crash with a segmentation fault
//
// A call that matches no line returns "not supported". The line "GPU Xid CODE [TIMES [TYPE]]" sends Xid events, or events
// of a hexadecimal type. If GPU is a MIG instance, the events name that instance.
package nvmltest

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var (
	//go:embed standin
	sources embed.FS
	//go:embed h100.txt
	h100 string
)

const libraryName = "libnvidia-ml.so.1"

// Driver is a stand-in library and its scenario, in a directory for LD_LIBRARY_PATH.
type Driver struct {
	Dir   string
	lines []string
}

// UUID is the id of the GPU that [GPUs] puts at an index.
func UUID(index int) string { return fmt.Sprintf("GPU-simulated-%d", index) }

// GPUs returns a scenario with count GPUs that have no sensors.
func GPUs(count int) []string {
	lines := []string{
		"- Init ok", "- EventSetWait ok", fmt.Sprint("- GetCount ", count),
		"* GetHandleByIndex ok", "* GetFieldValues ok", "* RegisterEvents ok",
	}
	for index := range count {
		lines = append(lines, fmt.Sprint(index, " GetUUID ", UUID(index)), fmt.Sprintf("%d GetPciInfo 0:%x:0", index, 0x1a+index),
			fmt.Sprintf("%d GetSerial 16500000%05d", index, index))
	}
	return lines
}

// H100s returns a scenario with count healthy H100s under load.
func H100s(count int) []string { return append(GPUs(count), strings.Split(h100, "\n")...) }

// Instance returns the number that a scenario uses for a MIG instance in place of a GPU index. * does not match instances.
func Instance(gpu, slot int) int { return 1000 + 7*gpu + slot }

// MIGUUID is the id of the instance that [MIG] puts in a slot.
func MIGUUID(gpu, slot int) string { return fmt.Sprintf("MIG-simulated-%d-%d", gpu, slot) }

// MIG returns the scenario lines that partition an H100 into instances of 10 GiB, each with 1 GiB used. The GPU instance id is the
// slot plus 1.
func MIG(gpu, instances int) []string {
	var lines []string
	add := func(device int, format string, values ...any) {
		lines = append(lines, fmt.Sprint(device, " ")+fmt.Sprintf(format, values...))
	}
	for _, line := range []string{
		"GetMigMode 1", "GetMaxMigDeviceCount 7", "GetMigDeviceHandleByIndex !6", "GpmMigSampleGet ok",
		"GetUtilizationRates !3", "GetEncoderUtilization !3", "GetDecoderUtilization !3", "GetProcessUtilization !3", "GpmSampleGet !3",
	} {
		add(gpu, "%s", line)
	}
	for slot := range instances {
		instance := Instance(gpu, slot)
		add(gpu, "GetMigDeviceHandleByIndex/%d ok", slot)
		add(instance, "GetUUID %s", MIGUUID(gpu, slot))
		add(instance, "GetName Simulated H100 MIG 1g.10gb")
		add(instance, "GetGpuInstanceId %d", slot+1)
		add(instance, "GetMemoryInfo_v2 %d %d %d 0", 10<<30, 1<<30, 9<<30)
		add(instance, "GetComputeRunningProcesses none")
	}
	return lines
}

// Compile builds the library without the given symbols. It needs a C compiler,
// and a working directory in this module.
func Compile(without ...string) (library []byte, err error) {
	dir, err := os.MkdirTemp("", "nvmltest")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	header, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}/pkg/nvml", "github.com/NVIDIA/go-nvml").Output()
	if err != nil {
		return nil, fmt.Errorf("finding nvml.h: %w", err)
	}
	exports := fmt.Sprintf("{ global: nvml*; local: %s; };", strings.Join(append(slices.Clone(without), "*"), "; "))
	if err := errors.Join(os.CopyFS(dir, sources), os.WriteFile(filepath.Join(dir, "exports"), []byte(exports), 0o600)); err != nil {
		return nil, err
	}
	compiler := exec.Command("cc", "-O1", "-Wall", "-Werror", "-shared", "-fPIC", "-pthread", "-isystem", strings.TrimSpace(string(header)),
		"-Wl,--version-script=exports", "-o", libraryName, "standin/nvml.c", "standin/scenario.c", "-ldl")
	compiler.Dir = dir
	if output, err := compiler.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the stand-in: %w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, libraryName))
}

// Install sets the library for processes that start afterwards. With nil, loading fails, even on a host that has the real library.
func (d *Driver) Install(library []byte) error { return d.replace(libraryName, library) }

// Add appends lines to the scenario.
func (d *Driver) Add(lines ...string) error { return d.write(append(d.lines, lines...)) }

// Remove removes lines from the scenario.
func (d *Driver) Remove(lines ...string) error {
	return d.write(slices.DeleteFunc(d.lines, func(line string) bool { return slices.Contains(lines, line) }))
}

func (d *Driver) write(lines []string) error {
	d.lines = lines
	return d.replace("scenario", []byte(strings.Join(lines, "\n")+"\n"))
}

func (d *Driver) replace(name string, content []byte) error {
	staged := filepath.Join(d.Dir, "staged")
	if err := os.WriteFile(staged, content, 0o600); err != nil {
		return err
	}
	return os.Rename(staged, filepath.Join(d.Dir, name))
}
