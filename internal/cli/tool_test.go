//go:build unix

package cli

import (
	"net"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
)

func TestEveryCommandHasHelpAndRejectsAnUnknownFlag(t *testing.T) {
	f := newFixture(t)
	for name, usage := range map[string]int{
		"status": 2, "check": 2, "doctor": 2, "heartbeat": 2, "trip": 2, "reset": 2, "clear": 2, "pause": 2, "resume": 2, "print": 2, "run": 125,
	} {
		assert.Contains(t, f.run("").out, "\n  "+name+" ")
		help := f.run(name + " --help")
		assert.Equal(t, result{0, help.out, ""}, help)
		assert.Regexp(t, `(?s)Usage:\n  devicehealth `+name+`.*Examples:.*devicehealth `+name, help.out)
		assert.Equal(t, result{usage, "", "devicehealth " + name + ": unknown flag: --nope\nSee 'devicehealth " + name + " --help'.\n"}, f.run(name+" --nope"))
	}
	assert.Equal(t, result{0, "devicehealth version v1.2.3\n", ""}, f.run("--version"))
}

func TestErrorsExplainTheirCause(t *testing.T) {
	f := newFixture(t)
	for status, cases := range map[int]map[string]string{
		2: {
			"chek": "Did you mean", "status now": `"now"`, "status --interval 0s": "--interval is 0s", "status --timeout 5": "missing unit",
			"status --local --socket /a": "remove --local or --socket", "doctor --root-path /no/such": "holds the host's proc", "doctor --backends cuda,tpu": "no backend \"tpu\": give cuda (NVIDIA)",
			"check 0": `"0"`, "check --min-score 80": "from 0 to 1", "check --min-score NaN --unknown-ok": "from 0 to 1", "check --max-temperature 85C": "give a number",
			"check --user 7": "add --target", "check --best --unknown-ok": "cannot be used with", "check --device": "needs an argument", "check --timeout 0s": "--timeout is 0s",
			"trip": "give one target", "trip a --user no-such-user": "no user", "reset a b": "give one target", "clear ''": "give one device",
			"pause --for -1m": "--for is -1m", "resume all": `"all"`, "print file": `"file"`,
			"heartbeat": "give one target", "heartbeat a --pending yes": "true, false or a number", "heartbeat a --progress 1.5": "whole number", "heartbeat a --error oops": "out_of_memory",
			"heartbeat a --quiet-for 5": "with its unit", "heartbeat a --pid 1 --user 7": "remove --user", "heartbeat a --pid 4294967297": "whole number",
		},
		125: {
			"run -- true": "--stall-timeout is required", "run --stall-timeout 1m": "give a command", "run --stall-timeout 1m ''": "give a command", "run --stall-timeout -1s true": "--stall-timeout is -1s",
			"run --stall-timeout 1m --on-stall kill true": "report, stop or restart", "run --stall-timeout 1m --max-restarts 0 true": "--max-restarts is 0",
			"run --stall-timeout 1m --on-stall-timeout 0s true": "--on-stall-timeout", "run --stall-timeout 1m --progress-file [ true": "not a valid glob",
			"run --stall-timeout 1m --progress-file a --progress-match ( true": "missing closing", "run --stall-timeout 1m --id \x07 true": "printable",
		},
		1: {
			"trip a": "no collector answers", "reset a": f.systemSocket, "clear 0": f.userSocket, "pause": "--socket", "resume": "no collector", "heartbeat a": "no collector",
			"status --socket " + f.dir + "/none": "/none (no such file", "doctor --socket " + f.dir + "/none": "--local",
		},
	} {
		for line, cause := range cases {
			got := f.run(line)
			assert.Equal(t, result{status, "", got.err}, got, line)
			assert.Contains(t, got.err, cause, line)
		}
	}
}

func TestCommandsSendTheExpectedRequests(t *testing.T) {
	f := newFixture(t)
	collector := f.serve(f.userSocket)
	for line, want := range map[string][]string{
		"trip a/b --reason why --user 7": {`POST targets/a%2Fb/trip?user=7 {"reason":"why"}`},
		"reset .. --user root":           {`POST targets/%2E%2E/reset?user=0 {}`},
		"clear 1A:00.0":                  {`POST devices/1A:00%2E0/clear {}`},
		"pause --for 1h":                 {`POST pause {"for":"1h0m0s"}`},
		"resume":                         {`POST resume {}`},
		"heartbeat a":                    {`POST targets/a/heartbeat {}`},
		"heartbeat a --exit-code 0":      {`DELETE targets/a {"exit_code":0}`},
		"heartbeat a --pending 3":        {`POST targets/a/heartbeat {"pending":true}`},
		"heartbeat a --progress 0 --pending false --quiet-for 1m --error out_of_memory": {
			`POST targets/a/heartbeat {"progress":0,"pending":false,"quiet_for":"1m0s","error":"out_of_memory"}`,
		},
		"heartbeat a --stall-timeout 5s --startup-grace 0 --pid 9": {`PUT targets/a {"stall_timeout":"5s","startup_grace":"0s","pid":9}`, `POST targets/a/heartbeat {}`},
	} {
		got := f.run(line)
		assert.Equal(t, result{0, got.out, ""}, got, line)
		collector.update(func() {
			assert.Equal(t, want, collector.requests)
			collector.requests = nil
		})
	}

	collector.update(func() {
		collector.apiErr = &client.Error{Status: http.StatusConflict, Message: "several\x1b[2J, so add ?user=UID"}
	})
	assert.Equal(t, result{1, "", "devicehealth trip: several?[2J, so add --user\n"}, f.run("trip a"))
	collector.update(func() { collector.apiErr = &client.Error{Status: http.StatusNotFound, Message: "no such target"} })
	assert.Contains(t, f.run("heartbeat a").err, "no such target: register it with --stall-timeout")
}

func TestSocketSelectionOrder(t *testing.T) {
	f := newFixture(t)
	const cpu = "check --backends cpu --device cpu"
	assert.Equal(t, result{0, "fit: cpu is ok [" + directReadNote + "]\n", ""}, f.run(cpu))

	// A killed collector leaves its socket behind.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: f.userSocket})
	require.NoError(t, err)
	listener.SetUnlinkOnClose(false)
	assert.Contains(t, f.run(cpu+" --timeout 50ms").out, "unknown: the collector at "+f.userSocket+" did not answer", "a collector that does not answer is an error, not a reason to try the next socket")
	require.NoError(t, listener.Close())
	f.serve(f.systemSocket, gpu(1))
	assert.Equal(t, "fit: GPU 1 (GPU-ab1-cd) is ok\n", f.run("check").out)
	assert.Equal(t, result{2, "unknown: no collector answers at " + f.userSocket + " (connection refused)\n", ""}, f.run(cpu+" --socket "+f.userSocket))
	assert.Equal(t, 0, f.run("check --unknown-ok --socket "+f.userSocket).status)

	require.NoError(t, os.Remove(f.userSocket))
	f.serve(f.userSocket, gpu(0))
	assert.Equal(t, "fit: GPU 0 (GPU-ab0-cd) is ok\n", f.run("check").out)
	t.Setenv(socketEnvVar, f.systemSocket)
	assert.Equal(t, "fit: GPU 1 (GPU-ab1-cd) is ok\n", f.run("check").out)
	assert.Equal(t, "fit: GPU 0 (GPU-ab0-cd) is ok\n", f.run("check --socket unix://"+f.userSocket).out)
}

func TestPrintRejectsInputThatIsNotJSON(t *testing.T) {
	f := newFixture(t)
	assert.Equal(t, result{}, f.run("print"))
	tool := f.tool()
	_, err := tool.In.WriteAt([]byte("hello"), 0)
	require.NoError(t, err)
	assert.Equal(t, 1, tool.Execute(t.Context(), []string{"print"}))
	assert.Contains(t, f.read("err"), "the input is not JSON")
}
