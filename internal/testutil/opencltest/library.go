// Package opencltest builds a stand-in libOpenCL.so.1 for tests, and a shim that injects faults into PoCL. No shipped binary imports it.
package opencltest

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

//go:embed standin/opencl.c
var source []byte

const (
	libraryName  = "libOpenCL.so.1"
	platformName = 0x0902
)

// Failure is a failure to inject into a call that lists platforms or devices.
type Failure string

// The failures other than an [ErrorCode].
const (
	Hang  Failure = "h"
	Crash Failure = "c"
)

// ErrorCode makes the call return an OpenCL error code.
func ErrorCode(code int32) Failure {
	return Failure(binary.NativeEndian.AppendUint32(nil, uint32(code)))
}

// Platform is one vendor's driver.
type Platform struct {
	Name    string
	Devices []Device
	// Failure is the failure to inject into clGetDeviceIDs.
	Failure Failure
}

// With returns a platform with the given devices.
func With(devices ...Device) Platform { return Platform{Name: "Stand-in", Devices: devices} }

// Library is the stand-in library. A change affects only processes that load the library afterwards.
type Library struct {
	tb  testing.TB
	dir string
}

// New installs the stand-in for every process that the test starts. It adds to LD_LIBRARY_PATH, so call it after nvmltest.New,
// which replaces that variable.
func New(tb testing.TB, platforms ...Platform) *Library {
	tb.Helper()
	if runtime.GOOS != "linux" {
		tb.Skip("only Linux looks for OpenCL in LD_LIBRARY_PATH")
	}
	l := &Library{tb: tb, dir: tb.TempDir()}
	tb.Setenv("LD_LIBRARY_PATH", strings.TrimSuffix(l.dir+":"+os.Getenv("LD_LIBRARY_PATH"), ":"))
	l.replace("loads", nil)
	l.Set(platforms...)
	l.Install()
	return l
}

// Install puts the library in place.
func (l *Library) Install() {
	library, err := compile()
	require.NoError(l.tb, err)
	l.replace(libraryName, library)
}

// Uninstall makes loading fail, even on a host that has the real one.
func (l *Library) Uninstall() { l.replace(libraryName, nil) }

// Set replaces the platforms, and removes a failure that [Library.Fail] injected.
func (l *Library) Set(platforms ...Platform) {
	var scenario []byte
	for p, platform := range platforms {
		scenario = fmt.Appendf(scenario, "%d 0 %d %x00\n", p+1, platformName, platform.Name)
		if platform.Failure != "" {
			scenario = fmt.Appendf(scenario, "%d 0 0 %x\n", p+1, platform.Failure)
		}
		for d, device := range platform.Devices {
			for property, value := range device {
				scenario = fmt.Appendf(scenario, "%d %d %d %x\n", p+1, d+1, property, value)
			}
		}
	}
	l.replace("scenario", scenario)
}

// Fail injects a failure into clGetPlatformIDs.
func (l *Library) Fail(failure Failure) {
	l.replace("scenario", fmt.Appendf(nil, "0 0 0 %x\n", failure))
}

// Loads lists the pids of the processes that have loaded the library.
func (l *Library) Loads() []string {
	content, err := os.ReadFile(filepath.Join(l.dir, "loads"))
	require.NoError(l.tb, err)
	return strings.Fields(string(content))
}

func (l *Library) replace(name string, content []byte) {
	staged := filepath.Join(l.dir, "staged")
	require.NoError(l.tb, os.WriteFile(staged, content, 0o600))
	require.NoError(l.tb, os.Rename(staged, filepath.Join(l.dir, name)))
}

var compile = sync.OnceValues(func() ([]byte, error) { return compileLibrary(source) })

func compileLibrary(source []byte) ([]byte, error) {
	dir, err := os.MkdirTemp("", "opencltest")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	compiler := exec.Command("cc", "-Wall", "-Werror", "-shared", "-fPIC", "-o", libraryName, "-x", "c", "-", "-ldl")
	compiler.Dir = dir
	compiler.Stdin = bytes.NewReader(source)
	if output, err := compiler.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("compiling the stand-in: %w\n%s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, libraryName))
}
