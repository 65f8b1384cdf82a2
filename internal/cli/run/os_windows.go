package run

import "os"

var (
	passedSignals = []os.Signal{os.Interrupt}
	childSignals  []os.Signal
)

func bury(int) bool { return false }

func inOurGroup(int) bool { return false }

func readWaiting(*os.File, []byte) int { return 0 }
