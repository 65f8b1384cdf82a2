package run

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// echoTimeout limits the wait for a cat process that is suspended.
const echoTimeout = time.Second

// groupSignalDetector distinguishes a signal sent to the whole process group, such as Ctrl-C, from
// a signal sent only to this process. The signal itself does not show that. So the detector keeps
// an idle cat process in the group: a group signal kills it, and after any other it still echoes.
type groupSignalDetector struct {
	children *host.Children
	// cat is nil if it cannot be started. Every signal is then forwarded.
	cat    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File
	// groupSignal is the signal that killed the previous cat, until sentToGroup has reported it.
	groupSignal os.Signal
	// reported is the last signal that sentToGroup has reported.
	reported os.Signal
}

func (d *groupSignalDetector) start() {
	// The ulimit keeps SIGQUIT from writing a core file.
	cat := exec.Command("/bin/sh", "-c", "ulimit -c 0; exec cat")
	stdin, stdinErr := cat.StdinPipe()
	stdout, stdoutErr := cat.StdoutPipe()
	if stdinErr != nil || stdoutErr != nil {
		return
	}
	if err := d.children.StartHelper(cat); err == nil {
		d.cat = cat
		d.stdin = stdin
		d.stdout = stdout.(*os.File)
	}
}

// sentToGroup reports whether a signal that this process has caught was sent to the whole group.
func (d *groupSignalDetector) sentToGroup(caught os.Signal) bool {
	if d.cat != nil && !d.catIsAlive() {
		if status := d.stop(); status.Signaled() {
			d.groupSignal = status.Signal()
			d.start()
		}
	}
	if d.groupSignal != caught {
		return false
	}
	d.groupSignal = nil
	d.reported = caught
	return true
}

// groupHasHad reports whether a signal was the last one sent to the whole group, even if this process has not taken it yet.
func (d *groupSignalDetector) groupHasHad(signal os.Signal) bool {
	return d.sentToGroup(signal) || d.reported == signal
}

func (d *groupSignalDetector) catIsAlive() bool {
	buffer := []byte{0}
	_ = d.stdout.SetReadDeadline(time.Now().Add(echoTimeout))
	_, _ = d.stdin.Write(buffer) // If the write fails, the read fails too.
	_, err := d.stdout.Read(buffer)
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// stop kills cat and returns how it ended. If an earlier signal is already ending it, the status shows that signal.
func (d *groupSignalDetector) stop() (status syscall.WaitStatus) {
	if d.cat != nil {
		_ = d.cat.Process.Kill()
		status = d.children.Wait(d.cat).Sys().(syscall.WaitStatus)
		d.cat = nil
	}
	return status
}
