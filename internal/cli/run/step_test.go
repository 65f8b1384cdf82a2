package run

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devicehealthreceiver/devicehealthreceiver/watchdog"
)

func taskOfStep(t *testing.T, task, cache string) *sharedStep {
	for name, value := range map[string]string{
		"SLURM_JOB_ID": "42", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": task, "XDG_CACHE_HOME": cache, "HOME": cache,
	} {
		t.Setenv(name, value)
	}
	return findSharedStep(&Config{StallTimeout: time.Minute})
}

func TestTasksShareProgressAndOneExplainsEachStall(t *testing.T) {
	shared := t.TempDir()
	first, silent, apart := taskOfStep(t, "0", shared), taskOfStep(t, "1", shared), taskOfStep(t, "2", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		for _, step := range []*sharedStep{first, silent, apart} {
			step.advanced = make(chan struct{}, 1)
			go step.share(t.Context(), func(err error) { t.Error(err) })
		}
		total := func(step *sharedStep) uint64 {
			advance(time.Minute)
			read, err := step.Read(t.Context())
			require.NoError(t, err)
			return read.Total
		}
		assert.Zero(t, total(first)+total(silent))
		first.advance()
		assert.EqualValues(t, 1, total(silent))
		assert.EqualValues(t, 1, total(silent))
		assert.Zero(t, total(first), "its own output has counted already")

		for range 2 {
			assert.True(t, silent.claimStall(t.Context()))
			assert.False(t, first.claimStall(t.Context()))
		}

		apart.advance()
		advance(time.Minute)
		read, err := apart.Read(t.Context())
		require.ErrorContains(t, err, "XDG_CACHE_HOME")
		assert.Equal(t, watchdog.WorkUnknown, read.Work, "a host that does not share the directory reports no stall")
	})
}

func TestBatchScriptSharesNothing(t *testing.T) {
	taskOfStep(t, "0", t.TempDir())
	t.Setenv("SLURM_STEP_ID", "")
	assert.Nil(t, findSharedStep(&Config{}))
}

func TestStepWithNoHomeUsesOnlyItsOwnTemporaryDirectory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	taskOfStep(t, "0", os.DevNull)
	dir := stepsDir()
	require.DirExists(t, dir)
	require.NoError(t, os.Remove(dir))
	require.NoError(t, os.Symlink(t.TempDir(), dir))
	assert.Equal(t, os.DevNull, stepsDir())
}
