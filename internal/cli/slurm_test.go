//go:build unix

package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

func TestSlurmPrologRequeuesAHeterogeneousJobAsAWhole(t *testing.T) {
	f := newFixture(t)
	f.serve(f.userSocket, gpu(0, withVerdict(device.StateFailed, 0.3, "Reset required")))
	require.NoError(t, os.WriteFile(f.dir+"/scontrol", []byte("#!/bin/sh\necho NodeName=gpu01 State=MIXED\n"), 0o700))
	t.Setenv("PATH", f.dir)
	t.Setenv(slurmNodeEnvVar, "gpu01")
	t.Setenv("SLURM_JOB_ID", "8")
	t.Setenv("SLURM_HET_JOB_ID", "7")
	want := "unfit: GPU 0 Reset required\ndry run, would have drained gpu01: devicehealth: GPU 0 Reset required\ndry run, would have requeued job 7\n"
	assert.Equal(t, result{0, want, ""}, f.run("slurm prolog --dry-run --lock-file "+f.dir+"/lock"))

	for _, line := range []string{"slurm", "slurm prologue", "slurm prolog --dry-run --node gpu[01-09]", "slurm prolog --dry-run --gpus -1"} {
		assert.Equal(t, exitUsage, f.run(line).status, line)
	}
}

func TestOnlySlurmdGetsAHookWithoutArguments(t *testing.T) {
	for _, c := range []struct{ node, job, context, want string }{
		{"", "", "", ""},
		{"gpu01", "", "", "slurm health-check"},
		{"gpu01", "7", "", ""},
		{"gpu01", "7", "prolog_task", ""},
		{"gpu01", "7", "prolog_slurmd", "slurm prolog"},
		{"gpu01", "7", "epilog_slurmd", "slurm epilog"},
	} {
		t.Setenv(slurmNodeEnvVar, c.node)
		t.Setenv("SLURM_JOB_ID", c.job)
		t.Setenv("SLURM_SCRIPT_CONTEXT", c.context)
		assert.Equal(t, c.want, strings.Join(slurmArgs(), " "))
	}
}

func TestSlurmRequeueNamesTheLastTaskOfAnArray(t *testing.T) {
	f := newFixture(t)
	scontrol := `#!/bin/sh
case $* in "show job 7") echo "JobId=7 ArrayJobId=7 ArrayTaskId=2 JobName=a" ;; "requeue 7_2") ;; *) echo Invalid job id; exit 1 ;; esac`
	require.NoError(t, os.WriteFile(f.dir+"/scontrol", []byte(scontrol), 0o700))
	t.Setenv("PATH", f.dir)
	assert.Equal(t, result{0, "requeued job 7_2\n", ""}, f.run("slurm requeue 7"))
	assert.Equal(t, result{exitFailure, "", "devicehealth slurm requeue: scontrol show job failed: Invalid job id\n"}, f.run("slurm requeue 8"))
}
