//go:build !linux

package run

import "syscall"

func adoptOrphans() bool { return false }

func childAttributes() *syscall.SysProcAttr { return nil }
