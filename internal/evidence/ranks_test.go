package evidence

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/client"
	"github.com/devicehealthreceiver/devicehealthreceiver/internal/host"
)

// fakeJob has a process for each line: its parent's number, its name, and its variables. Processes are numbered from 1.
// The variable GPU gives it a GPU.
func fakeJob(t *testing.T, lines ...string) *job {
	j := &job{root: host.Root(t.TempDir()), byPID: map[int32]*process{}}
	for i, line := range lines {
		words := strings.Fields(line)
		parent, err := strconv.Atoi(words[0])
		require.NoError(t, err)
		p := &process{variables: parseVariables([]byte(strings.Join(words[2:], "\x00")))}
		p.PID, p.Parent, p.Name = int32(i+1), int32(parent), words[1]
		p.found = client.ProcessEvidence{PID: p.PID, Name: p.Name}
		if slices.Contains(words, "GPU") {
			p.found.GPU = &client.GPULoad{}
		}
		if slices.Contains(words, "BLOCKED") {
			p.variables, p.blocked = nil, true
		}
		j.processes = append(j.processes, p)
		j.byPID[p.PID] = p
	}
	return j
}

func TestRanks(t *testing.T) {
	const step = " SLURM_STEP_ID=0 SLURM_PROCID="
	for name, test := range map[string]struct {
		processes []string
		// want has rank=pid for each rank. The pid of a dead rank is 0.
		want string
	}{
		"torchrun in a batch script, with data loaders": {[]string{
			"0 bash SLURM_PROCID=0", "1 python SLURM_PROCID=0", "2 python SLURM_PROCID=0 RANK=0", "2 python SLURM_PROCID=0 RANK=1", "3 python RANK=0", "4 python RANK=1",
		}, "0=3 1=4"},
		"a launcher with its node's rank": {[]string{"0 python RANK=1", "1 python RANK=8", "1 python RANK=9"}, "8=2 9=3"},
		"srun, with wrappers and a second step": {[]string{
			"0 bash SLURM_PROCID=0", "1 srun SLURM_PROCID=0", "0 devicehealth" + step + "0", "3 bash" + step + "0", "4 python" + step + "0", "0 python" + step + "1",
			"0 top SLURM_STEP_ID=1 SLURM_PROCID=0",
		}, "0=5 1=6"},
		"one task on this host":        {[]string{"0 bash SLURM_PROCID=0", "0 python" + step + "3 SLURM_STEP_NUM_TASKS=4"}, "3=2"},
		"mpirun in a batch script":     {[]string{"0 app SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=0", "0 app SLURM_PROCID=0 OMPI_COMM_WORLD_RANK=1"}, "0=1 1=2"},
		"a Python wrapper":             {[]string{"0 python PMI_RANK=5", "1 python PMI_RANK=5 GPU"}, "5=2"},
		"ranks with no variables":      {[]string{"0 python SLURM_PROCID=0", "1 python SLURM_PROCID=0 GPU", "1 python SLURM_PROCID=0 GPU"}, "?=2 ?=3"},
		"similar names and bad values": {[]string{"0 python LOCAL_RANK=1", "0 python RANK=-1", "0 python RANK=1;ls", "0 python RANK=99999999999"}, ""},
		"one of two tasks":             {[]string{"0 a SLURM_STEP_NUM_NODES=1 SLURM_STEP_NUM_TASKS=2" + step + "0"}, "0=1"},
		"a gap":                        {[]string{"0 a RANK=8", "0 a RANK=10", "0 a RANK=11"}, "8=1 10=2 11=3 9=0"},
		"the first is missing":         {[]string{"0 a RANK=1 WORLD_SIZE=3", "0 a RANK=2 WORLD_SIZE=3"}, "1=1 2=2 0=0"},
		"the last is on another host": {[]string{
			"0 a SLURM_STEP_NUM_NODES=2 SLURM_STEP_NUM_TASKS=3" + step + "0", "0 a SLURM_STEP_NUM_NODES=2 SLURM_STEP_NUM_TASKS=3" + step + "1",
		}, "0=1 1=2"},
		"hosts take ranks in turn":  {[]string{"0 a RANK=0 WORLD_SIZE=4", "0 a RANK=2 WORLD_SIZE=4"}, "0=1 2=2"},
		"rank 0 starts the others":  {[]string{"0 a RANK=0 WORLD_SIZE=3", "1 a RANK=1 WORLD_SIZE=3", "1 a RANK=2 WORLD_SIZE=3"}, "1=2 2=3"},
		"an environment that hangs": {[]string{"0 sh", "1 a RANK=0", "1 a BLOCKED", "1 a RANK=2"}, "0=2 1=3 2=4"},
	} {
		j := fakeJob(t, test.processes...)
		j.findRanks()
		j.addDeadRanks(nil)
		var got []string
		for _, p := range j.where(func(p *process) bool { return p.found.IsRank }) {
			rank := "?"
			if p.found.Rank != nil {
				rank = strconv.Itoa(*p.found.Rank)
			}
			got = append(got, fmt.Sprint(rank, "=", p.found.PID))
		}
		assert.Equal(t, test.want, strings.Join(got, " "), name)
	}
}

func TestHelperOfADeadRankDoesNotTakeItsPlace(t *testing.T) {
	var history RankHistory
	j := fakeJob(t, "0 python RANK=0", "0 python RANK=1", "2 python RANK=1")
	j.findRanks()
	require.Empty(t, history.update(j))

	j = fakeJob(t, "0 python RANK=0", "0 python RANK=1", "0 python RANK=1")
	j.processes = slices.Delete(j.processes, 1, 2)
	delete(j.byPID, 2)
	j.findRanks()
	assert.Equal(t, []*process{deadRank(2, new(1))}, history.update(j))
	assert.False(t, j.byPID[3].found.IsRank)
}
