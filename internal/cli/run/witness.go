package run

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// witnessPatience is for a witness that someone has stopped.
const witnessPatience = time.Second

// witness tells a signal to the whole process group, such as Ctrl-C, from one to
// this process alone. Nothing in a signal says which it was. So an idle cat sits
// in the group: it dies of the first kind, and still echoes after the second.
type witness struct {
	family *family
	// cat is nil on a system that has none, where every signal is passed on.
	cat  *exec.Cmd
	ask  io.WriteCloser
	echo *os.File
	// cause is the signal that ended the last cat, until it has been asked about.
	cause os.Signal
}

func (w *witness) summon() {
	// SIGQUIT should leave no core file.
	cat := exec.Command("/bin/sh", "-c", "ulimit -c 0; exec cat")
	ask, askErr := cat.StdinPipe()
	echo, echoErr := cat.StdoutPipe()
	if askErr == nil && echoErr == nil && w.family.startHelper(cat) == nil {
		w.cat, w.ask, w.echo = cat, ask, echo.(*os.File)
	}
}

// saw reports whether a signal that this process has caught went to the whole group.
func (w *witness) saw(caught os.Signal) bool {
	if w.cat != nil && !w.answers() {
		if status := w.dismiss(); status.Signaled() {
			w.cause = status.Signal()
			w.summon()
		}
	}
	if w.cause != caught {
		return false
	}
	w.cause = nil
	return true
}

func (w *witness) answers() bool {
	word := []byte{0}
	_ = w.echo.SetReadDeadline(time.Now().Add(witnessPatience))
	_, _ = w.ask.Write(word) // The read finds the same.
	_, err := w.echo.Read(word)
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// dismiss returns how the cat ended. A kill does not change that for one that is dying already.
func (w *witness) dismiss() (status syscall.WaitStatus) {
	if w.cat != nil {
		_ = w.cat.Process.Kill()
		_ = w.cat.Wait()
		status, w.cat = w.cat.ProcessState.Sys().(syscall.WaitStatus), nil
	}
	return status
}
