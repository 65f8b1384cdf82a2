//go:build !linux

package probe

import (
	"os"
	"syscall"
)

// Self is the path of this executable.
func Self() (string, error) { return os.Executable() }

func childAttributes() *syscall.SysProcAttr { return nil }

func startWithSlack(start func() error) error { return start() }

func newPosition() position { return position{} }

func nameChild() {}

func isStopped(int) bool { return false }
