package evidence

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// rankVariables lists the variables that give a rank, each with the one that gives the number of ranks. An earlier one is
// preferred, because torchrun and mpirun pass Slurm's on unchanged.
var rankVariables = [...]struct{ rank, size string }{
	{"RANK", "WORLD_SIZE"},
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_RANK", "PMI_SIZE"},
	slurmVariable: {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
}

const slurmVariable = 3

// absent is the value of a variable that is not set, or is not a number.
const absent = -1

// variables holds all that is taken from an environment. Only a rank ever becomes part of the evidence.
type variables struct {
	ranks, sizes                    [len(rankVariables)]int
	slurmJob, slurmStep, slurmHosts int
}

func parseVariables(environment []byte) *variables {
	environment = append([]byte{0}, environment...)
	number := func(name string) int {
		_, rest, _ := bytes.Cut(environment, []byte("\x00"+name+"="))
		text, _, _ := bytes.Cut(rest, []byte{0})
		value, err := strconv.ParseUint(string(text), 10, 31)
		if err != nil {
			return absent
		}
		return int(value)
	}
	v := &variables{slurmJob: number("SLURM_JOB_ID"), slurmStep: number("SLURM_STEP_ID"), slurmHosts: number("SLURM_STEP_NUM_NODES")}
	for i, names := range rankVariables {
		v.ranks[i] = number(names.rank)
		v.sizes[i] = number(names.size)
	}
	return v
}

// The kernel locks a process's memory to read its environment, which waits for as long as a driver holds that lock.
var environmentReads = newBlockingReads[*variables](16)

// readVariables returns an error if the environment of a running process cannot be read.
func readVariables(ctx context.Context, root host.Root, processes []*process) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	return forEach(processes, func(p *process) (err error) {
		p.variables, err = environmentReads.do(ctx, &p.Member, func() (*variables, error) {
			environment, err := root.ReadMemoryFile(p.PID, "environ")
			return parseVariables(environment), err
		})
		p.blocked = errors.Is(err, errBlocked)
		switch _, gone := root.Instance(p.PID); {
		case err == nil || gone != nil:
			return nil
		case errors.Is(err, os.ErrPermission):
			return fmt.Errorf("%w: only the job's user, or root with CAP_SYS_PTRACE, may read them", os.ErrPermission)
		default:
			return fmt.Errorf("process %d: %w", p.PID, err)
		}
	})
}

// forEach reads all processes at once, and returns the error of the first that failed.
func forEach(processes []*process, read func(*process) error) error {
	errs := make([]error, len(processes))
	var reading sync.WaitGroup
	for i, p := range processes {
		reading.Go(func() { errs[i] = read(p) })
	}
	reading.Wait()
	return cmp.Or(errs...)
}

// AnyStep stands for every step of a Slurm job.
const AnyStep = absent

// SlurmTasks lists this user's processes that srun has started on this host for one step of a job.
func SlurmTasks(ctx context.Context, root host.Root, job, step int) (pids []int32) {
	entries, _ := os.ReadDir(root.Path("proc"))
	var own []*process
	for _, entry := range entries {
		pid, err := strconv.ParseInt(entry.Name(), 10, 32)
		if err != nil {
			continue
		}
		if member, err := root.Member(int32(pid)); err == nil && int(member.UID) == os.Getuid() {
			own = append(own, &process{Member: member})
		}
	}
	_ = readVariables(ctx, root, own) // A task that cannot be read is still found as a descendant of its wrapper.
	for _, p := range own {
		if v := p.variables; v != nil && v.slurmJob == job && v.slurmStep != absent && (step == AnyStep || v.slurmStep == step) {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

// HasRank reports whether a process of a user has a rank in its variables.
func HasRank(root host.Root, pid int32, uid uint32) bool {
	var names []string
	for _, variable := range rankVariables {
		names = append(names, variable.rank)
	}
	found, _ := root.Variables(pid, uid, names...) // Without them, it has none.
	return len(found) > 0
}
