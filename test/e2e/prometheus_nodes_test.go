//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shirou/gopsutil/v4/net"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/nvmltest"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

var standInLibrary = sync.OnceValues(func() ([]byte, error) { return nvmltest.Compile() })

var loopbackAddressCount atomic.Int32

// ownAddress returns a free port on a separate loopback IP address. On 127.0.0.1, another test
// could take the port before the caller listens on it.
func ownAddress(tb testing.TB) string {
	return strings.Replace(freeAddress(tb), "127.0.0.1", fmt.Sprint("127.0.9.", 1+loopbackAddressCount.Add(1)%250), 1)
}

// fleetNode is a host that runs deploy/collector/config.yaml, with its own stand-in NVML library.
type fleetNode struct {
	*testHost
	name   string
	driver nvmltest.Driver
}

func newFleetNode(tb testing.TB, name string, scenario ...string) *fleetNode {
	tb.Helper()
	n := &fleetNode{testHost: newTestHost(tb), name: name, driver: nvmltest.Driver{Dir: tb.TempDir()}}
	library, err := standInLibrary()
	require.NoError(tb, err)
	require.NoError(tb, n.driver.Install(library))
	require.NoError(tb, n.driver.Add(scenario...))
	require.NoError(tb, os.Symlink("/proc", n.path("proc")))
	return n
}

// fakeProc replaces the node's /proc with a tree that has only the given real processes, each in the given cgroup.
func (n *fleetNode) fakeProc(cgroups map[int]string) {
	n.remove("proc")
	linkedFiles := []string{"stat", "meminfo", "cpuinfo", "uptime"}
	for pid, cgroup := range cgroups {
		telemetrytest.Tree(n.tb, n.dir, map[string]string{fmt.Sprintf("proc/%d/cgroup", pid): "0::" + cgroup + "\n"})
		for _, file := range []string{"stat", "statm", "status", "comm", "cmdline", "task"} {
			linkedFiles = append(linkedFiles, fmt.Sprint(pid, "/", file))
		}
	}
	for _, file := range linkedFiles {
		require.NoError(n.tb, os.Symlink("/proc/"+file, n.path("proc/"+file)))
	}
}

// start starts the node's collector. It sends to the test's recorder unless the environment overrides that.
// Its root_path is the test's directory, where the kernel log file does not exist at first.
func (n *fleetNode) start(environment []string, layers ...string) *program {
	n.tb.Helper()
	layers = append([]string{receiverWith("{collection_interval: 500ms, initial_delay: 0s, backends: {cuda: , cpu: }, root_path: DIR, kernel_log: {path: DIR/kmsg}}")}, layers...)
	for i := range layers {
		layers[i] = n.expand(layers[i])
	}
	environment = append([]string{
		"NODE_NAME=" + n.name, "STATE_DIRECTORY=" + n.path("state"), "RUNTIME_DIRECTORY=" + n.dir,
		"OTLP_ENDPOINT=" + n.endpoint, "LD_LIBRARY_PATH=" + n.driver.Dir,
	}, environment...)
	return n.ready(runShipped(n.tb, "config.yaml", environment, layers...))
}

// startGateway starts a gateway and waits until it listens for OTLP. The gateway's internal metrics
// are turned off, because their fixed port would conflict between tests.
func startGateway(tb testing.TB, address string, environment []string, layers ...string) *program {
	tb.Helper()
	gateway := runShipped(tb, "gateway.yaml", append(environment, "OTLP_LISTEN="+address), append(layers, "service::telemetry::metrics::level: none")...)
	eventually(tb, func() bool { return slices.Contains(listeningOn(tb, gateway), address) })
	return gateway
}

// runShipped starts a collector with a file from deploy/collector, and merges the YAML layers over it.
func runShipped(tb testing.TB, file string, environment []string, layers ...string) *program {
	tb.Helper()
	command := exec.Command(binary, actionsGateFlag, "--config", repository+"/deploy/collector/"+file)
	for _, layer := range layers {
		command.Args = append(command.Args, "--config", "yaml:"+layer)
	}
	command.Env = append([]string{"PATH=" + os.Getenv("PATH")}, environment...)
	return run(tb, command)
}

// listeningOn returns the TCP addresses that a program listens on.
func listeningOn(tb testing.TB, p *program) (addresses []string) {
	sockets, err := net.ConnectionsPid("tcp", int32(p.Process.Pid))
	require.NoError(tb, err)
	for _, socket := range sockets {
		if socket.Status == "LISTEN" {
			addresses = append(addresses, fmt.Sprint(socket.Laddr.IP, ":", socket.Laddr.Port))
		}
	}
	return addresses
}
