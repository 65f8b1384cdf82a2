//go:build unix

package slurm

import (
	"errors"
	"log/syslog"
	"os"
	"syscall"
	"time"
)

// lock waits for other runs, and reports whether none is left. If the file cannot be used, as on a full disk, the run goes on without it.
func lock(path string, wait time.Duration) (unlock func(), acquired bool) {
	// Any user who could open the file could hold the lock.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return func() {}, true
	}
	isHeld := func() bool {
		return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	}
	unlock = func() { _ = file.Close() }
	for deadline := time.Now().Add(wait); isHeld(); time.Sleep(20 * time.Millisecond) {
		if !time.Now().Before(deadline) {
			return unlock, false
		}
	}
	return unlock, true
}

// Syslog writes a line to the system log. It gives up after a second, because a log daemon that is stuck blocks its writers.
func Syslog(line string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if log, err := syslog.New(syslog.LOG_DAEMON|syslog.LOG_NOTICE, "devicehealth"); err == nil {
			_ = log.Notice(line) // The line has also been printed.
			_ = log.Close()
		}
	}()
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}
