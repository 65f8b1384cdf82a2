package command

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// The launcher is a copy of this program that gives up the collector's privileges, and then executes the
// command. That must happen between the fork and the exec, where a Go program cannot run code.
// Its arguments are whether to keep the capabilities, the program's path, and the command line.
const (
	launcherName = "devicehealth-command"
	// notRunnableStatus is the status with which a shell reports a program that it cannot execute.
	notRunnableStatus = 126
)

// The main function of a Collector distribution is generated, so the launcher has to start from init.
// Capabilities belong to a thread, and init stays on one thread.
func init() {
	if len(os.Args) < 4 || os.Args[0] != launcherName {
		return
	}
	keepCapabilities, _ := strconv.ParseBool(os.Args[1])
	// A workload's short sleeps must not become as coarse as the collector's.
	host.SetTimerSlack(host.DefaultTimerSlack)
	err := resetOOMScore()
	if !keepCapabilities {
		err = errors.Join(err, dropCapabilities())
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "devicehealth: the command keeps some of the collector's privileges: %v\n", err)
	}
	err = syscall.Exec(os.Args[2], os.Args[3:], os.Environ())
	fmt.Fprintf(os.Stderr, "devicehealth: cannot run %s: %v\n", os.Args[2], err)
	os.Exit(notRunnableStatus)
}

// useLauncher makes a command start through the launcher. Without /proc, it starts directly.
func useLauncher(cmd *exec.Cmd, keepCapabilities bool) {
	const self = "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		return
	}
	// Start then fails with the reason why the program cannot be run.
	if _, err := exec.LookPath(cmd.Path); err != nil {
		return
	}
	cmd.Args = append([]string{launcherName, strconv.FormatBool(keepCapabilities), cmd.Path}, cmd.Args...)
	cmd.Path = self
}

// resetOOMScore ends the collector's protection from the OOM killer.
func resetOOMScore() error {
	const path = "/proc/self/oom_score_adj"
	if !strings.HasPrefix(host.ReadText(path), "-") {
		return nil
	}
	return os.WriteFile(path, []byte("0"), 0)
}

// dropCapabilities empties every set that an exec passes on. Root gets its usual
// capabilities back at the exec, unless no_new_privs is set, as it is in the systemd unit.
func dropCapabilities() error {
	// A system call filter may refuse capset, and still allow this.
	_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)
	var none [2]unix.CapUserData
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]))
}
