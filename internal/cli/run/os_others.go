//go:build !linux

package run

import "syscall"

func killWithParent() *syscall.SysProcAttr { return nil }
