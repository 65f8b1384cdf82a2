//go:build !linux || !cgo

package run

import (
	"os/signal"
	"syscall"
)

// ignoredAtStart reports whether this process was started with a signal ignored. Call it before any signal is caught.
// It knows only SIGHUP and SIGINT: the Go runtime has replaced the others with its own handler before any Go code runs.
func ignoredAtStart(number syscall.Signal) bool { return signal.Ignored(number) }
