//go:build linux

package guest

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// timeout allows for an emulated processor on a busy host.
const timeout = 3 * time.Minute

var image = flag.String("image", "", "the directory that build.sh prints; without it, no test runs")

func TestMain(m *testing.M) {
	flag.Parse()
	if *image != "" {
		m.Run()
	}
}

// machine is a running guest. Its disk is thrown away when the test ends.
type machine struct {
	t *testing.T
	// share is the guest's /share.
	share          string
	shell, monitor *lineConn
}

// lineConn is a connection to one of QEMU's sockets.
type lineConn struct {
	net.Conn
	lines *bufio.Reader
}

// boot starts a guest with further arguments for QEMU, and installs the built executables in it.
func boot(t *testing.T, arguments ...string) *machine {
	m := &machine{t: t, share: t.TempDir()}
	require.NoError(t, os.CopyFS(filepath.Join(m.share, "bin"), os.DirFS("../../bin")), "run make build first")
	// The path of a test's own directory can be too long for a socket.
	dir, err := os.MkdirTemp("", "guest")
	require.NoError(t, err)
	qemu := exec.Command("qemu-system-x86_64", append([]string{
		"-accel", "tcg", "-machine", "q35", "-cpu", "max", "-smp", "2", "-m", "2G", "-nodefaults", "-nic", "none", "-display", "none",
		"-kernel", *image + "/kernel", "-initrd", *image + "/initrd", "-append", "console=ttyS0 quiet pcie_ports=native",
		"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
		"-drive", "if=virtio,format=raw,snapshot=on,file=" + *image + "/disk",
		"-virtfs", "local,mount_tag=share,security_model=none,path=" + m.share,
		"-serial", "stdio", "-serial", "unix:" + dir + "/shell,server=on,wait=on", "-qmp", "unix:" + dir + "/monitor,server=on,wait=off",
	}, arguments...)...)
	var console strings.Builder
	qemu.Stdout = &console
	qemu.Stderr = &console
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, qemu.Start())
	t.Cleanup(func() {
		_ = qemu.Process.Kill() // It may have failed to start.
		_ = qemu.Wait()
		if t.Failed() {
			t.Log(console.String())
		}
		require.NoError(t, os.RemoveAll(dir))
	})

	m.shell = m.connect(dir + "/shell")
	m.monitor = m.connect(dir + "/monitor")
	m.exchange(m.monitor, `{"execute": "qmp_capabilities"}`, `{"return"`)
	m.awaitLine(m.shell, "ready")
	m.run("cp /share/bin/* /usr/local/bin")
	return m
}

func (m *machine) connect(path string) *lineConn {
	var conn net.Conn
	require.Eventually(m.t, func() bool {
		conn, _ = net.Dial("unix", path) // QEMU may not listen yet.
		return conn != nil
	}, timeout, 50*time.Millisecond, "QEMU did not start")
	m.t.Cleanup(func() { _ = conn.Close() })
	return &lineConn{conn, bufio.NewReader(conn)}
}

// awaitLine returns the rest of the next line that has a prefix.
func (m *machine) awaitLine(conn *lineConn, prefix string) string {
	require.NoError(m.t, conn.SetReadDeadline(time.Now().Add(timeout)))
	for {
		line, err := conn.lines.ReadString('\n')
		require.NoError(m.t, err, "waiting for %q", prefix)
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			return strings.TrimSpace(rest)
		}
	}
}

func (m *machine) exchange(conn *lineConn, request, replyPrefix string) string {
	_, err := fmt.Fprintln(conn, request)
	require.NoError(m.t, err)
	return m.awaitLine(conn, replyPrefix)
}

// try runs a shell script as root in the guest, and returns its output and whether it succeeded.
func (m *machine) try(script string) (output string, ok bool) {
	m.write("script", script)
	status := m.exchange(m.shell, `timeout 120 sh -e /share/script >/share/output 2>&1 </dev/null; echo "status $?"`, "status ")
	content, err := os.ReadFile(filepath.Join(m.share, "output"))
	require.NoError(m.t, err)
	return string(content), status == "0"
}

// run is like try, and fails the test unless the script succeeds.
func (m *machine) run(script string) string {
	m.t.Helper()
	output, ok := m.try(script)
	require.True(m.t, ok, "%s\n%s", script, output)
	return output
}

// write creates a file in the guest's /share.
func (m *machine) write(name, content string) {
	require.NoError(m.t, os.WriteFile(filepath.Join(m.share, name), []byte(content), 0o600))
}

// command gives a command to QEMU's monitor, and returns its output.
func (m *machine) command(line string) string {
	reply := m.exchange(m.monitor, fmt.Sprintf(`{"execute": "human-monitor-command", "arguments": {"command-line": %q}}`, line), `{"return": `)
	var output string
	require.NoError(m.t, json.Unmarshal([]byte(strings.TrimSuffix(reply, "}")), &output))
	return output
}
