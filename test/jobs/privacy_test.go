//go:build jobs

package jobs

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

func TestNothingPrivateReachesAnEventOrAnAnswer(t *testing.T) {
	n := newNode(t)
	n.startCollector(root, `{py_spy: py-spy, jobs: {stall_timeout: 10s}}`)
	j := submit(t, alice, 4, "export TOKEN=secret-variable\n"+underTorchrun+" secret-argument")
	n.attach(j, working)
	n.hang(j, 0, "sleeping")
	const hostileLine = "alice-wrote \x1b[2J\x1b]0;title\a\u009b31m $(touch injected)\n"
	succeed(t, alice.command("sh", "-c", `printf %s "$0" >>"$1"`, hostileLine, j.dir+"/output"))
	assert.Contains(t, n.awaitEvent("watchdog.fault").Attributes["device_health.evidence"], "alice-wrote")

	own := succeed(t, alice.command("devicehealth", "explain", "--job", j.id))
	assert.Contains(t, own, "alice-wrote")
	assert.Contains(t, own, lineOf(t, "sleeping"))
	printed := root.command("devicehealth", "print")
	printed.Stdin = strings.NewReader(n.read("events"))
	forOthers := map[string]string{"metrics": n.read("metrics"), "log": n.read("log")}
	for _, arguments := range [][]string{{"status"}, {"status", "--json"}, {"doctor"}, {"explain", "--job", j.id}, {"explain", "job/" + j.id}} {
		output, _ := bob.command("devicehealth", arguments...).CombinedOutput() // Some of these are refused.
		forOthers[fmt.Sprint(arguments)] = string(output)
	}
	assert.Contains(t, forOthers["metrics"], "alice")
	for name, text := range forOthers {
		assert.NotContains(t, text, "alice-wrote", name)
	}

	all := map[string]string{"explain": own, "JSON": succeed(t, j.explainAs(root)), "events": n.read("events"), "print": succeed(t, printed)}
	maps.Copy(all, forOthers)
	for name, text := range all {
		assert.NotContains(t, text, "secret", name)
		assert.False(t, strings.ContainsAny(text, "\x1b\a\u009b"), "%s has a control character", name)
	}
	assert.NoFileExists(t, nodeDir+"/injected")
}

func TestAJobsOutputCannotLeadToAFileThatItsUserMayNotRead(t *testing.T) {
	n := newNode(t)
	n.startCollector(root, `{jobs: {stall_timeout: 10s}}`)
	private := n.dir + "/private"
	require.NoError(t, os.WriteFile(private, []byte("secret of root\n"), 0o600))
	require.NoError(t, os.Chmod(private, 0o622))
	for _, redirection := range []string{"mv output moved; ln -s " + private + " output", "exec >>" + private} {
		j := submit(t, bob, 1, redirection+"\n"+quietScript+"wait")
		n.attach(j, spinning)
		n.awaitState(j, client.JobStalled)
		assert.NotContains(t, succeed(t, j.explainAs(bob)), "secret")
	}
	eventually(t, "both stalls are exported", func() bool { return len(n.events("job.stall")) == 2 })
	assert.NotContains(t, n.read("events"), "secret")
}
