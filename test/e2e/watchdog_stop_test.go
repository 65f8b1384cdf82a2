//go:build linux

package e2e

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/testutil/telemetrytest"
)

// In both cases the old process logs steps for several polls while it ends, and then a new worker starts.
func TestWhatATargetLogsWhileItIsStoppedIsNoRecovery(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]string{
		"by stop":                         "{stop: true, command: [\"true\"], delay: 50ms}",
		"by a command that does not wait": "{command: [sh, DIR/ask.sh], delay: 50ms}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newTestHost(t)
			telemetrytest.Tree(t, s.dir, map[string]string{"log": "", "ask.sh": s.expand("kill $(cat DIR/pid)")})
			old := run(t, exec.Command("sh", "-c", s.expand(`trap '(for i in 1 2 3 4 5 6 7 8; do echo step $i >>DIR/log; sleep 0.1; done; touch DIR/saved); exit' TERM
				echo $$ >DIR/pid; while [ -d DIR ]; do sleep 0.05; done`)))
			s.watch("{id: trainer, process: {pid_file: DIR/pid, user: USER}, progress: {file: DIR/log}, stall_timeout: 1s, startup_grace: 3s, restart: " + restart + "}")
			<-old.exited
			assert.FileExists(t, s.path("saved"))
			s.expect("fault stall", "restart stall")
			s.startWorker()
			s.expect("fault stall", "restart stall", "recovery stall")
		})
	}
}
