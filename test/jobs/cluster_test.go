//go:build jobs

package jobs

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/rdmatest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// cluster is a new Slurm whose node has two GPUs and an RDMA port.
type cluster struct {
	*node
	ports rdmatest.Host
	// environment is what a program needs to find the simulated devices.
	environment   []string
	stopCollector func()
}

const hooksBeforeAndAfterJobs = "Prolog=/run/node/prolog\nEpilog=/run/node/epilog\n"

// newCluster adds lines to slurm.conf.
func newCluster(t *testing.T, lines string) *cluster {
	c := &cluster{node: newNode(t)}
	c.environment = []string{"LD_LIBRARY_PATH=" + c.dir}
	c.add("- GetCount 2")
	c.ports = rdmatest.Host{TB: t, Root: telemetrytest.Tree(t, c.dir, map[string]string{"dev/kmsg": ""})}
	c.ports.AddCard(0)
	require.NoError(t, os.Symlink("/proc", c.dir+"/proc"))
	c.writeHooks()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.shell("sinfo --list-reasons --format '%T %E'; tail -n 12 slurm/*.log; devicehealth status --socket " + client.SystemSocket + " || true"))
		}
		assert.NoError(t, startSlurm(gpuCount, ""))
	})
	require.NoError(t, startSlurm(2, lines))
	return c
}

func (c *cluster) add(lines ...string)    { require.NoError(c.t, c.driver.Add(lines...)) }
func (c *cluster) remove(lines ...string) { require.NoError(c.t, c.driver.Remove(lines...)) }

// writeHooks writes the scripts health-check, prolog and epilog to nodeDir.
func (c *cluster) writeHooks() {
	for _, hook := range []string{"health-check", "prolog", "epilog"} {
		c.writeScript(nodeDir+"/"+hook, fmt.Sprintf(`%s/bin/devicehealth slurm %s --root-path %s "$@"`, nodeDir, hook, c.dir))
	}
}

// writeScript writes a script that runs a command on the simulated devices.
func (c *cluster) writeScript(path, command string) {
	script := fmt.Sprintf("#!/bin/sh\nexport '%s'\nexec %s\n", strings.Join(c.environment, "' '"), command)
	require.NoError(c.t, os.WriteFile(path, []byte(script), 0o755))
}

func (c *cluster) shell(script string) string {
	c.t.Helper()
	return strings.TrimSpace(succeed(c.t, root.command("bash", "-ec", script)))
}

// startCollector runs a collector with the production configuration, on the simulated node's system socket.
func (c *cluster) startCollector() {
	collector := exec.Command("otelcol-devicehealth", "--config", "../../deploy/collector/config.yaml", "--config",
		fmt.Sprintf("yaml:receivers::device_health: {root_path: %s, collection_interval: 500ms, initial_delay: 0s}", c.dir))
	collector.Env = append(os.Environ(), "STATE_DIRECTORY="+c.dir+"/state", "METRICS_EXPORTER=prometheus", "EVENTS_EXPORTER=debug")
	log, err := os.Create(c.dir + "/log")
	require.NoError(c.t, err)
	defer log.Close()
	collector.Stderr = log
	require.NoError(c.t, collector.Start())
	c.stopCollector = sync.OnceFunc(func() {
		require.NoError(c.t, collector.Process.Signal(syscall.SIGTERM))
		assert.NoError(c.t, collector.Wait())
	})
	c.t.Cleanup(c.stopCollector)
}

// awaitCheck waits until the collector's answer to check has some text.
func (c *cluster) awaitCheck(text string) {
	c.t.Helper()
	eventually(c.t, "check says "+text, func() bool {
		output, _ := root.command("devicehealth", "check", "--socket", client.SystemSocket).Output()
		return strings.Contains("\n"+string(output), text)
	})
}

const fit, unfit = "\nfit:", "\nunfit:"

// healthCheck runs the health check once, in slurmd's environment.
func (c *cluster) healthCheck(flags string) string {
	c.t.Helper()
	return c.shell("env -i SLURMD_NODENAME=gpu01 ./health-check " + flags)
}

func (c *cluster) reason() string { return c.shell("sinfo --list-reasons --noheader --format %E") }

func (c *cluster) awaitReason(pattern string) {
	c.t.Helper()
	eventually(c.t, "the node's reason matches "+pattern, func() bool { return regexp.MustCompile(pattern).MatchString(c.reason()) })
}

// syslog returns a function that reads the simulated node's system log.
func (c *cluster) syslog() func() string {
	listener, err := net.ListenPacket("unixgram", "/dev/log")
	require.NoError(c.t, err)
	file, err := os.Create(c.dir + "/syslog")
	require.NoError(c.t, err)
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(file, listener.(*net.UnixConn)) })
	c.t.Cleanup(func() {
		assert.NoError(c.t, errors.Join(listener.Close(), os.Remove("/dev/log")))
		copying.Wait()
		assert.NoError(c.t, file.Close())
	})
	return func() string { return host.ReadText(file.Name()) }
}
