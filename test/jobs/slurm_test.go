//go:build jobs

package jobs

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

const (
	// nodeDir and the users are set up by isolate.sh.
	nodeDir = "/run/node"
	// timeout allows for four ranks that import PyTorch at once on a small, busy machine.
	timeout = 90 * time.Second
)

type user uint32

const root, alice, bob user = 0, 61001, 61002

func (u user) command(name string, arguments ...string) *exec.Cmd {
	command := exec.Command(name, arguments...)
	command.Dir = nodeDir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u), Gid: uint32(u)}}
	return command
}

func succeed(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var errorOutput strings.Builder
	command.Stderr = &errorOutput
	output, err := command.Output()
	require.NoError(t, err, "%v\n%s%s", command, output, &errorOutput)
	return string(output)
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting until "+what)
	}
}

func TestMain(m *testing.M) {
	if _, err := os.Stat(nodeDir); err != nil {
		log.Fatal("Run these tests with make test-jobs. ", err)
	}
	if err := startSlurm(gpuCount, ""); err != nil {
		log.Fatal("Cannot start Slurm. ", err)
	}
	m.Run()
}

// startSlurm replaces any running daemons, with more lines in slurm.conf and with no jobs. They end with the pid namespace.
func startSlurm(gpus int, lines string) error {
	start := root.command("sh", "-ec", `
		if [ -d munge ]; then
			scontrol shutdown
			timeout 60 sh -c 'while [ -e slurm/slurmctld.pid ] || [ -e slurm/slurmd.pid ]; do sleep 0.1; done'
		else
			mkdir munge
			mungekey --keyfile munge/key
			munged --socket $PWD/munge/socket --key-file $PWD/munge/key --pid-file $PWD/munge/pid --log-file $PWD/munge/log --seed-file $PWD/munge/seed
		fi
		rm -rf slurm
		mkdir -p slurm/state slurm/spool /etc/slurm
		{ sed "s/Gres=gpu/&:$0/" testdata/slurm.conf; echo "$1"; } >/etc/slurm/slurm.conf
		echo "Name=gpu File=/dev/nvidia[0-$(($0 - 1))]" >/etc/slurm/gres.conf
		slurmctld -L $PWD/slurm/slurmctld.log
		slurmd -L $PWD/slurm/slurmd.log
		timeout 60 sh -c 'until sinfo --noheader --format %T | grep -qx idle; do sleep 0.2; done' || { tail slurm/*.log; exit 1; }`, fmt.Sprint(gpus), lines)
	start.Stdout = os.Stderr
	start.Stderr = os.Stderr
	return start.Run()
}

// job is a Slurm job with a directory of its own, which only its user can enter. It is cancelled when the test ends.
type job struct {
	t       *testing.T
	id, dir string
	user    user
}

// submit returns when the job runs.
func submit(t *testing.T, u user, gpus int, script string, flags ...string) *job {
	t.Helper()
	j := enqueue(t, u, gpus, script, flags...)
	j.awaitStart()
	return j
}

func (j *job) awaitStart() {
	eventually(j.t, "the job runs", func() bool { return j.read("gpus") != "" })
}

func enqueue(t *testing.T, u user, gpus int, script string, flags ...string) *job {
	t.Helper()
	dir, err := os.MkdirTemp(nodeDir, "job")
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, int(u), int(u)))
	sbatch := u.command("sbatch", "--parsable", "--requeue", "--chdir", dir, "--output", "output", "--open-mode", "append",
		fmt.Sprint("--gres=gpu:", gpus), fmt.Sprint("--ntasks=", gpus))
	sbatch.Args = append(sbatch.Args, flags...)
	sbatch.Env = append(os.Environ(), "HOME="+dir, "TMPDIR="+dir, "OMP_NUM_THREADS=1", "GLOO_SOCKET_IFNAME=lo")
	sbatch.Stdin = strings.NewReader("#!/bin/bash\necho $SLURM_JOB_GPUS >gpus\n" + script + "\n")
	j := &job{t: t, id: strings.TrimSpace(succeed(t, sbatch)), dir: dir, user: u}
	t.Cleanup(func() {
		if t.Failed() {
			output := j.read("output")
			t.Logf("The output of job %s ends with:\n%s", j.id, output[max(0, len(output)-600):])
		}
		j.cancel()
	})
	return j
}

func (j *job) cancel() {
	succeed(j.t, root.command("scancel", "--quiet", j.id))
	eventually(j.t, "the job has ended", func() bool { return succeed(j.t, root.command("squeue", "--noheader", "--jobs", j.id)) == "" })
}

// read returns "" for a file that the job has not written yet.
func (j *job) read(name string) string { return host.ReadText(j.dir, name) }

// gpus returns the indexes of the job's GPUs.
func (j *job) gpus() []string { return strings.Split(j.read("gpus"), ",") }

// awaitPIDs waits until each rank has written its pid to the file NAME.RANK, and removes those files.
func (j *job) awaitPIDs(name string) []int {
	pids := make([]int, len(j.gpus()))
	for rank := range pids {
		file := fmt.Sprint(name, ".", rank)
		eventually(j.t, "job "+j.id+" writes "+file, func() bool {
			pids[rank], _ = strconv.Atoi(j.read(file))
			return pids[rank] != 0
		})
		require.NoError(j.t, os.Remove(filepath.Join(j.dir, file)))
	}
	return pids
}

// These scripts run train.py with a rank for each GPU. torchrun would stop the other ranks when it sees that one has died.
const (
	trainScript   = nodeDir + "/testdata/train.py"
	underTorchrun = "python -m torch.distributed.run --nproc-per-node $SLURM_NTASKS --master-addr 127.0.0.1 --master-port $((20000 + SLURM_JOB_ID)) --monitor-interval 3600 " + trainScript
	underSrun     = "srun python " + trainScript
)

// inject makes a rank of train.py, or "all", hang. It returns when every rank has reached the step with the fault.
func (j *job) inject(rank, fault string) {
	require.NoError(j.t, os.WriteFile(j.dir+"/next", []byte(rank+" "+fault), 0o644))
	require.NoError(j.t, os.Rename(j.dir+"/next", j.dir+"/fault"))
	j.awaitPIDs("reached")
}

// resume ends the fault of a rank of train.py.
func (j *job) resume(pid int) {
	require.NoError(j.t, syscall.Tgkill(pid, pid, syscall.SIGUSR1))
	require.NoError(j.t, syscall.Kill(pid, syscall.SIGCONT))
}

// restarts returns how often Slurm has requeued the job.
func (j *job) restarts() string {
	return strings.TrimSpace(succeed(j.t, root.command("squeue", "--noheader", "--states", "all", "--jobs", j.id, "--Format", "RestartCnt")))
}
