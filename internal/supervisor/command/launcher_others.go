//go:build !linux

package command

import "os/exec"

func useLauncher(*exec.Cmd, bool) {}
