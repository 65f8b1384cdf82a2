//go:build !linux

package run

import "syscall"

func killWithParent() *syscall.SysProcAttr { return nil }

func dieOf(syscall.Signal) {}

func (*command) startGuarded(*program, streams, func(exit)) error { return errNoGuard }
