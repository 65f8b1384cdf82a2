package workloads

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/device"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/health"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/inventory"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/problem"
)

const (
	// maxTasksRead bounds the work for a step that has a task for each CPU.
	maxTasksRead = 64
	// maxGPUsPerJob and maxGPUNameLength bound what is kept from variables that a job can change.
	maxGPUNameLength = 64
	maxGPUsPerJob    = 256
)

// slurmAllocations follows which GPUs Slurm has given to each job. The only record of that on a node is in the
// variables that slurmstepd gives to a step's tasks: the kernel does not show the device rules of a job's cgroup.
type slurmAllocations struct {
	mu     sync.Mutex
	root   host.Root
	finder *host.SlurmFinder
	jobs   map[string]*slurmJob
}

type slurmJob struct {
	uid uint32
	// gpus holds the GPUs of all its steps so far, as Slurm's numbers or as ids.
	gpus map[string]bool
	// readSteps holds the pids of the running steps whose variables have been read. They are read once, because a program may overwrite them.
	readSteps map[int32]bool
}

// addTo adds its Slurm jobs to each GPU, whose processes must have been identified.
func (a *slurmAllocations) addTo(devices []health.Observation, problems *problem.List) {
	if !slices.ContainsFunc(devices, func(o health.Observation) bool { return o.Kind == device.KindGPU }) {
		return
	}
	holders := a.refresh(problems)
	if len(holders) == 0 {
		return
	}
	numbers := slurmNumbers(a.root, devices)
	for i := range devices {
		gpu := &devices[i]
		jobs := holders[gpu.ID]
		if jobs == nil {
			jobs = holders[numbers[gpu.ID]]
		}
		gpu.SlurmJobs = withoutContradicted(jobs, gpu.Processes)
	}
}

// withoutContradicted leaves out the jobs that claim a GPU which only other jobs have open.
// A job can change its own variables, and must not be credited with another job's work or stall.
func withoutContradicted(jobs []device.SlurmJob, processes []device.Process) []device.SlurmJob {
	opened := map[string]bool{}
	for i := range processes {
		if id := processes[i].SlurmJobID; id != "" {
			opened[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job device.SlurmJob) bool { return len(opened) > 0 && !opened[job.ID] })
}

// refresh returns the jobs that hold each GPU, by Slurm's number for the GPU or by its id.
func (a *slurmAllocations) refresh(problems *problem.List) map[string][]device.SlurmJob {
	a.mu.Lock()
	defer a.mu.Unlock()
	running := a.finder.Steps()
	maps.DeleteFunc(a.jobs, func(id string, _ *slurmJob) bool { return running[id] == nil })
	holders := map[string][]device.SlurmJob{}
	for _, id := range slices.Sorted(maps.Keys(running)) {
		if a.jobs[id] == nil {
			a.jobs[id] = &slurmJob{gpus: map[string]bool{}}
		}
		job := a.jobs[id]
		if err := job.readNewSteps(a.root, running[id]); errors.Is(err, fs.ErrPermission) && !host.MayReadOtherUsers() {
			problems.Set(client.ProblemPermission, "Slurm allocations", "a job is seen only on the GPUs that it has open: "+host.HowToReadOtherUsers)
		}
		described := host.SlurmJobWith(running[id], job.uid)
		for gpu := range job.gpus {
			holders[gpu] = append(holders[gpu], described)
		}
	}
	return holders
}

// readNewSteps returns the last error. A step that could not be read is tried again at the next call.
func (j *slurmJob) readNewSteps(root host.Root, steps []host.SlurmStep) (err error) {
	before := j.readSteps
	j.readSteps = make(map[int32]bool, len(steps))
	for i := range steps {
		step := &steps[i]
		read := before[step.PID]
		if !read {
			var stepErr error
			read, stepErr = j.readStep(root, step)
			err = cmp.Or(stepErr, err)
		}
		j.readSteps[step.PID] = read
	}
	return err
}

func (j *slurmJob) readStep(root host.Root, step *host.SlurmStep) (read bool, err error) {
	// srun passes SLURM_JOB_GPUS on to the job's other nodes, where it is wrong.
	variable := "SLURM_STEP_GPUS"
	if step.Name == "batch" || step.Name == "interactive" {
		variable = "SLURM_JOB_GPUS"
	}
	tasks := root.SlurmTasks(step)
	for _, task := range tasks[:min(len(tasks), maxTasksRead)] {
		values, err := root.Variables(task.PID, task.UID, variable, "CUDA_VISIBLE_DEVICES")
		if err != nil {
			return false, err
		}
		j.uid = cmp.Or(j.uid, task.UID)
		if values[variable] == "" {
			continue
		}
		read = true
		gpus := values[variable]
		// Slurm names MIG instances by their ids, and can be configured to name GPUs so too.
		if ids := values["CUDA_VISIBLE_DEVICES"]; strings.HasPrefix(ids, "MIG-") || strings.HasPrefix(ids, "GPU-") {
			gpus = ids
		}
		for gpu := range strings.SplitSeq(gpus, ",") {
			if gpu != "" && len(gpu) <= maxGPUNameLength && len(j.gpus) < maxGPUsPerJob {
				j.gpus[strings.Clone(gpu)] = true
			}
		}
	}
	// A task has no variables at the moment when it starts a program.
	return read || (len(tasks) > 0 && !step.IsNew()), nil
}

// slurmNumbers returns Slurm's number for each GPU by its id. Slurm counts a node's GPUs in the order of their PCI addresses.
func slurmNumbers(root host.Root, devices []health.Observation) map[string]string {
	numbers := map[string]string{}
	var cards, integrated []string
	drivers := map[string]bool{}
	for i := range devices {
		switch gpu := &devices[i]; {
		case gpu.MIG:
			// Slurm then counts instances, in an order that only it knows.
			return nil
		case gpu.Backend == device.BackendCUDA && gpu.Index >= 0:
			numbers[gpu.ID] = strconv.Itoa(gpu.Index)
		case gpu.Backend != device.BackendDRM || gpu.IndexTaken:
		case gpu.Integrated && len(devices) > 1:
			integrated = append(integrated, gpu.PCIAddress)
		default:
			cards = append(cards, gpu.PCIAddress)
			driver, _, _ := strings.Cut(gpu.Driver, " ")
			drivers[driver] = true
		}
	}
	// The cards that the configuration excludes have numbers too.
	for driver := range drivers {
		for _, card := range inventory.DevicesOfDriver(root, driver) {
			cards = append(cards, card.Address())
		}
	}
	cards = slices.DeleteFunc(cards, func(address string) bool { return slices.Contains(integrated, address) })
	slices.Sort(cards)
	for number, address := range slices.Compact(cards) {
		numbers[address] = strconv.Itoa(number)
	}
	return numbers
}
