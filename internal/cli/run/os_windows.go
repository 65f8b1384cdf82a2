package run

import (
	"os"
	"os/exec"
)

var (
	forwardedSignals = []os.Signal{os.Interrupt}
	childExitSignals []os.Signal
)

func inOurProcessGroup(int) bool { return false }

func readAvailable(*os.File, []byte) int { return 0 }

func copyAfterExit(_, _ *os.File) {}

func killWithGroup(*exec.Cmd) {}

func isOwn(os.FileInfo) bool { return true }
