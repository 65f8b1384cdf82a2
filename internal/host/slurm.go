package host

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/devicehealthreceiver/devicehealthreceiver/device"
)

const stepDaemon = "slurmstepd"

// stepTitle matches the command line that slurmstepd sets for itself, such as "slurmstepd: [42.batch]".
var stepTitle = regexp.MustCompile(`^slurmstepd: \[(\d+|s[0-9A-Z]{13})\.(\w+)`)

// SlurmStep is one step of a Slurm job on this host.
type SlurmStep struct {
	// PID and Started are those of its slurmstepd.
	PID     int32
	Started time.Time
	JobID   string
	// Name is "batch", "interactive", "extern" or a number.
	Name string
}

// IsNew reports whether the step may still be starting.
func (s *SlurmStep) IsNew() bool { return time.Since(s.Started) < time.Minute }

// SlurmTask is a process that slurmstepd has started as the job's user.
type SlurmTask struct {
	PID int32
	UID uint32
}

// runsStepDaemon also accepts Debian's name for the executable, slurmstepd-wlm.
func (r Root) runsStepDaemon(ctx context.Context, pid int32) bool {
	return strings.HasPrefix(r.executableName(ctx, pid), stepDaemon)
}

// slurmStep returns the step that a process is the slurmstepd of. Any process can take that name and title, so it must belong to root.
func (r Root) slurmStep(pid int32) (SlurmStep, bool) {
	ctx := context.Background()
	if !r.runsStepDaemon(ctx, pid) || !r.OwnedBy(pid, 0) {
		return SlurmStep{}, false
	}
	words, _ := r.readProcessMemory(pid, 0, "cmdline") // Without a title it is no step.
	title := stepTitle.FindStringSubmatch(strings.Join(words, " "))
	started, err := r.startTime(ctx, pid)
	if title == nil || err != nil {
		return SlurmStep{}, false
	}
	// The cgroup comes first, as for the job's processes: it may have the job's SLUID where the title has its number.
	return SlurmStep{PID: pid, Started: started, JobID: cmp.Or(r.cgroupOwner(pid).SlurmJobID, title[1]), Name: title[2]}, true
}

// SlurmJobOf returns the id of a process's Slurm job, or "". It never uses the process's variables, which its user can set.
func (r Root) SlurmJobOf(pid int32) string { return r.owner(pid).SlurmJobID }

// slurmJobOfAncestor is for a Slurm that has no cgroup plugin.
func (r Root) slurmJobOfAncestor(pid int32) string {
	for _, ancestor := range r.Ancestors(pid) {
		if step, ok := r.slurmStep(ancestor); ok {
			return step.JobID
		}
	}
	return ""
}

// SlurmTasks returns the tasks of a step that have started their programs.
func (r Root) SlurmTasks(step *SlurmStep) []SlurmTask {
	// The extern step only holds the job's resources, with a process of root's.
	if step.Name == "extern" {
		return nil
	}
	ctx := r.Context(context.Background())
	var tasks []SlurmTask
	for _, pid := range r.childLister(r.Scan)(step.PID) {
		if r.runsStepDaemon(ctx, pid) {
			continue
		}
		if uids, _ := (&process.Process{Pid: pid}).UidsWithContext(ctx); len(uids) > 0 {
			tasks = append(tasks, SlurmTask{PID: pid, UID: uids[0]})
		}
	}
	// Before the tasks, slurmstepd may run a plugin's program as root.
	if slices.ContainsFunc(tasks, func(t SlurmTask) bool { return t.UID != 0 }) {
		return slices.DeleteFunc(tasks, func(t SlurmTask) bool { return t.UID == 0 })
	}
	return tasks
}

// SlurmJobs searches all processes for the Slurm jobs that have tasks on this host.
func (r Root) SlurmJobs() []device.SlurmJob {
	var jobs []device.SlurmJob
	for _, steps := range r.NewSlurmFinder().Steps() {
		for i := range steps {
			if tasks := r.SlurmTasks(&steps[i]); len(tasks) > 0 {
				jobs = append(jobs, SlurmJobWith(steps, tasks[0].UID))
				break
			}
		}
	}
	return jobs
}

// SlurmJobWith describes the job that has these steps, oldest first.
func SlurmJobWith(steps []SlurmStep, uid uint32) device.SlurmJob {
	job := device.SlurmJob{ID: steps[0].JobID, UID: uid, Started: steps[0].Started}
	for _, step := range steps {
		job.StepPIDs = append(job.StepPIDs, int(step.PID))
	}
	return job
}
