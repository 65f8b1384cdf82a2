//go:build !linux

package job

import "syscall"

func adoptOrphans() bool { return false }

func childAttributes() *syscall.SysProcAttr { return nil }
