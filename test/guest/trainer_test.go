//go:build linux

package guest

import (
	"fmt"

	"github.com/stretchr/testify/assert"
)

// trainer logs steps. SIGUSR1 makes it hang, and SIGUSR2 makes it use up its memory.
const trainer = `
import itertools, signal, time
def leak(*_):
    blocks = []
    while True:
        blocks.append(b"x" * 2**20)
signal.signal(signal.SIGUSR1, lambda *_: time.sleep(3600))
signal.signal(signal.SIGUSR2, leak)
for step in itertools.count():
    print("step", step)
    time.sleep(1)
`

// awaitTrainer waits until the watchdog sees the trainer make progress.
func (m *machine) awaitTrainer() {
	m.until("devicehealth status | grep -qE '^trainer .* active '")
}

// breakTrainer signals the trainer, and waits for the watchdog's event and for the restart.
func (m *machine) breakTrainer(signal, event string) {
	m.awaitTrainer()
	pid := m.property("trainer", "MainPID")
	m.run("kill -" + signal + " " + pid)
	m.until(fmt.Sprintf("devicehealth events --json | grep watchdog.fault | grep -q %s", event))
	m.until(fmt.Sprintf("systemctl show --value -p MainPID trainer | grep -qvxE '0|%s'", pid))
	m.awaitTrainer()
	m.fail("test -d /proc/" + pid)
}

// testRestartedService runs the shipped example, on a GPU that has no fault.
func testRestartedService(m *machine) {
	m.write("train.py", trainer)
	m.run(`example=/usr/share/doc/devicehealth/examples/systemd
		id ml || useradd ml
		install -D /share/train.py /opt/trainer/train.py
		cp $example/trainer.service /etc/systemd/system
		sed 's/\[all\]/[0]/' $example/receiver.yaml >/etc/devicehealth/trainer.yaml
		install -D -t /etc/systemd/system/devicehealth.service.d /usr/share/devicehealth/actions.conf -m 644
		sed -i 's|^OPTIONS=.*|& --config /etc/devicehealth/trainer.yaml|' /etc/devicehealth/environment
		printf '%s\n' STALL_TIMEOUT=20s STARTUP_GRACE=20s >>/etc/devicehealth/environment
		systemctl daemon-reload
		systemctl enable trainer
		systemctl restart trainer devicehealth`)
	m.breakTrainer("USR1", "stall")
}

func testOOMKill(m *machine) {
	m.run("systemctl set-property trainer MemoryMax=40M")
	m.breakTrainer("USR2", "out_of_memory")
	assert.Regexp(m.t, "python3", m.run("devicehealth events --json | grep oom_kill"))
}
