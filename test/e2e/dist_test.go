//go:build linux

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
)

var buildDist = flag.Bool("dist", false, "run the tests that build archives and collectors")

func skipWithoutDistFlag(t *testing.T) {
	t.Helper()
	if !*buildDist {
		t.Skip("compiles collectors, which is slow: make check-dist runs this test")
	}
}

// checkLostGPUIsReported starts a collector on two GPUs, and checks that the collector and the CLI report both GPUs and then the
// loss of one. The programs run in dir, with no PATH.
func checkLostGPUIsReported(t *testing.T, dir, cli string, start ...string) {
	t.Helper()
	driver := nvmltest.New(t, nvmltest.H100s(2))
	s := newTestHost(t)
	command := func(args ...string) *exec.Cmd {
		c := exec.Command(args[0], args[1:]...)
		c.Dir = dir
		c.Env = []string{
			"LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"), "OTLP_ENDPOINT=" + s.endpoint,
			"STATE_DIRECTORY=" + s.path("state"), "RUNTIME_DIRECTORY=" + s.dir, "DEVICEHEALTH_SOCKET=" + s.path("api.sock"),
		}
		return c
	}
	c := run(t, command(append(start, "--config", "yaml:"+s.quickReceiver("backends: {cuda: }, api: {endpoint: DIR/api.sock}"))...))

	s.AwaitValue(gpu1, "device_health.score", 0.94)
	assert.Regexp(t, gpu1+`.* 0\.940 `, succeed(t, command(cli, "status")))
	succeed(t, command(cli, "check"))

	driver.Add("1 Xid 79", "1 * !15")
	s.AwaitState(gpu1, "failed")
	event := s.AwaitEvents("device.error", 1)[0].Attributes
	assert.Equal(t, []string{gpu1, "79"}, []string{event["hw.id"], event["device_health.error.code"]})
	check := command(cli, "check")
	reason, _ := check.CombinedOutput()
	assert.Equal(t, 1, check.ProcessState.ExitCode())
	assert.Contains(t, string(reason), gpu1)
	succeed(t, command(cli, "check", "--device", gpu0))

	c.end(syscall.SIGTERM)
	assert.True(t, c.ProcessState.Success())
}

func makeDist(out string, variables ...string) *exec.Cmd {
	return exec.Command("make", append([]string{"-C", repository, "dist", "DIST_DIR=" + out}, variables...)...)
}

func TestDistArchiveWorksOutsideTheCheckout(t *testing.T) {
	skipWithoutDistFlag(t)
	out := t.TempDir() + "/with space"
	name := "devicehealth_1.2.3-rc.1_linux_" + runtime.GOARCH
	succeed(t, makeDist(out, "VERSION=v1.2.3-rc.1", "PLATFORMS=linux/"+runtime.GOARCH))
	dir := out
	in := func(args ...string) *exec.Cmd {
		command := exec.Command(args[0], args[1:]...)
		command.Dir = dir
		return command
	}
	assert.Equal(t, name+".tar.gz: OK\n"+name+".deb: OK\n"+name+".rpm: OK\n", succeed(t, in("sha256sum", "--check", "devicehealth_1.2.3-rc.1_checksums.txt"), "LC_ALL=C"))
	succeed(t, in("tar", "-xzf", name+".tar.gz"))
	dir = filepath.Join(out, name)

	const collector, cli = "bin/otelcol-devicehealth", "bin/devicehealth"
	for _, executable := range []string{collector, cli} {
		assert.Regexp(t, ` 1\.2\.3-rc\.1\n$`, succeed(t, in(executable, "--version")))
	}
	checkVersion(t, dir, "1.2.3-rc.1")
	checkLinks(t, dir)
	succeed(t, in("deploy/install.sh"), "DESTDIR=staged", "PREFIX=/usr")
	assert.FileExists(t, dir+"/staged/usr/bin/otelcol-devicehealth")

	t.Run("packages", func(t *testing.T) {
		// ~ sorts a release candidate before its release.
		assert.Equal(t, "1.2.3~rc.1\n", succeed(t, installed(t, "dpkg-deb", "--field", dir+".deb", "Version")))
		unpacked := t.TempDir()
		succeed(t, installed(t, "dpkg-deb", "--extract", dir+".deb", unpacked))
		assert.Equal(t, "Only in "+unpacked+"/usr/share: doc\n", succeed(t, exec.Command("sh", "-c", `! diff -r "$@"`, "sh", dir+"/staged", unpacked), "LC_ALL=C"))
		checkLinks(t, unpacked+"/usr/share/doc/devicehealth")

		rpm := succeed(t, installed(t, "rpm", "--dbpath", t.TempDir(), "--query", "--package", "--queryformat", "%{VERSION}\n[%{FILENAMES} %{FILEFLAGS:fflags}\n]", dir+".rpm"))
		assert.Regexp(t, `(?s)^1\.2\.3~rc\.1\n.*/etc/devicehealth/config.yaml cn\n.*/usr/bin/devicehealth \n`, rpm)
	})
	t.Run("production configuration", func(t *testing.T) {
		checkLostGPUIsReported(t, dir, cli, collector, "--config", "deploy/collector/config.yaml")
	})
	t.Run("standalone configuration", func(t *testing.T) {
		s := newTestHost(t)
		page := freeAddress(t)
		command := in(collector, "--config", "config.yaml", "--config", "yaml:"+s.quickReceiver("api: {endpoint: DIR/api.sock}"))
		command.Env = append(command.Environ(), "PROMETHEUS_LISTEN="+page)
		s.ready(run(t, command))
		eventually(t, func() bool {
			text, _ := get("http://" + page + "/metrics")
			return strings.Contains(text, `hw_id="cpu"`)
		})
	})
}

func TestDistRefusesWhatItCannotBuild(t *testing.T) {
	skipWithoutDistFlag(t)
	for variable, want := range map[string]string{
		"VERSION=1.0 beta":      "The version is '1.0 beta'",
		"VERSION=1.2.3+build":   "valid for packages, the chart and an image's tag",
		"PLATFORMS=linux":       "use OS/ARCH",
		"PLATFORMS=linux/s390x": "set CC to a cross compiler",
	} {
		out := t.TempDir() + "/dist"
		output, err := makeDist(out, "CC=", variable).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(output), want)
		assert.NoDirExists(t, out)
	}
}
