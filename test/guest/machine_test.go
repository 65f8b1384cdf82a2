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
const timeout = 10 * time.Minute

var (
	image = flag.String("image", "", "the directory that build.sh prints; without it, no test runs")
	keep  = flag.String("keep", "", "a directory in which the guest of one test stays up, so that the next run need not boot it")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *image != "" {
		m.Run()
	}
}

// machine is a running guest. Its disk lasts across reboots, and is thrown away when the test ends.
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

// boot starts a guest with further arguments for QEMU.
func boot(t *testing.T, arguments ...string) *machine {
	dir := *keep
	if dir == "" {
		// The path of a test's own directory can be too long for a socket.
		var err error
		dir, err = os.MkdirTemp("", "guest")
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	}
	m := &machine{t: t, share: dir + "/share"}
	require.NoError(t, os.MkdirAll(m.share, 0o755))
	// QEMU removes this file when it ends.
	_, err := os.Stat(dir + "/pid")
	running := err == nil
	if !running {
		m.startQEMU(dir, arguments)
	}
	m.shell = m.connect(dir + "/shell")
	m.monitor = m.connect(dir + "/monitor")
	m.exchange(m.monitor, `{"execute": "qmp_capabilities"}`, `{"return"`)
	if !running {
		m.awaitLine(m.shell, "ready")
	}
	return m
}

func (m *machine) startQEMU(dir string, arguments []string) {
	qemu := exec.Command("qemu-system-x86_64", append([]string{
		"-accel", "tcg", "-machine", "q35", "-cpu", "max", "-smp", "2", "-m", "4G", "-nodefaults", "-nic", "none", "-display", "none",
		// The processor's mitigations, and any clock but the TSC, are slow to emulate.
		"-kernel", *image + "/kernel", "-initrd", *image + "/initrd", "-append", "console=ttyS0 quiet pcie_ports=native mitigations=off tsc=reliable",
		"-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off",
		"-drive", "if=virtio,format=raw,snapshot=on,file=" + *image + "/disk",
		"-virtfs", "local,mount_tag=share,security_model=none,path=" + m.share,
		"-serial", "stdio", "-serial", "unix:" + dir + "/shell,server=on,wait=on", "-qmp", "unix:" + dir + "/monitor,server=on,wait=off",
		"-pidfile", dir + "/pid",
	}, arguments...)...)
	console, err := os.Create(dir + "/console")
	require.NoError(m.t, err)
	defer console.Close()
	qemu.Stdout = console
	qemu.Stderr = console
	if *keep != "" {
		require.NoError(m.t, qemu.Start())
		return
	}
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(m.t, qemu.Start())
	m.t.Cleanup(func() {
		_ = qemu.Process.Kill() // It may have failed to start.
		_ = qemu.Wait()
		if m.t.Failed() {
			text, _ := os.ReadFile(console.Name())
			m.t.Logf("%s", text)
		}
	})
}

// step runs a subtest in the same guest. A step may build on the earlier ones, so the first to fail ends the test.
func (m *machine) step(name string, test func(*machine)) {
	passed := m.t.Run(name, func(t *testing.T) {
		same := *m
		same.t = t
		test(&same)
	})
	if !passed {
		m.t.FailNow()
	}
}

// reboot shuts the guest down cleanly, and waits until it is up again.
func (m *machine) reboot() {
	// The shell ignores SIGTERM, so it is replaced: systemd would wait for it.
	m.exchange(m.shell, "exec systemctl reboot", "ready")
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
	// The script ends before the connection's deadline, so that its output can be shown.
	line := fmt.Sprintf(`timeout %.0f sh -e /share/script >/share/output 2>&1 </dev/null; echo "status $?"`, (timeout - time.Minute).Seconds())
	status := m.exchange(m.shell, line, "status ")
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

// until waits until a shell command succeeds in the guest.
func (m *machine) until(command string) {
	m.t.Helper()
	m.run(fmt.Sprintf("until %s; do sleep 1; done", command))
}

// copy puts the host's files and directories in a directory of the guest.
func (m *machine) copy(dir string, paths ...string) {
	m.t.Helper()
	staged, err := os.MkdirTemp(m.share, "copy")
	require.NoError(m.t, err)
	defer os.RemoveAll(staged)
	output, err := exec.Command("cp", append([]string{"-RL", "-t", staged}, paths...)...).CombinedOutput()
	require.NoError(m.t, err, "%s", output)
	m.run(fmt.Sprintf("mkdir -p %s; cp -Rf -t %[1]s /share/%s/*", dir, filepath.Base(staged)))
}

// write creates a file in the guest's /share.
func (m *machine) write(name, content string) {
	require.NoError(m.t, os.WriteFile(filepath.Join(m.share, name), []byte(content), 0o644))
}

// command gives a command to QEMU's monitor, and returns its output.
func (m *machine) command(line string) string {
	reply := m.exchange(m.monitor, fmt.Sprintf(`{"execute": "human-monitor-command", "arguments": {"command-line": %q}}`, line), `{"return": `)
	var output string
	require.NoError(m.t, json.Unmarshal([]byte(strings.TrimSuffix(reply, "}")), &output))
	return output
}
